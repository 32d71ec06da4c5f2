package cli

import "testing"

func TestImagesFromABackupTarget(t *testing.T) {
	const recovery, class = "testdata/restored/recovery/", "testdata/restored/class/"
	t.Run("Harvester recreates an image where the default class is not Longhorn", func(t *testing.T) {
		check := func(input string) result {
			return guardrails(t, "check", input, "--state", recovery+"state.yaml", "--complete")
		}
		check(recovery+"input.yaml").expect(t, 0).lacks(t, "image-backend")
		download := edit(t, read(t, recovery+"input.yaml"), "sourceType: restore", "sourceType: download")
		check(file(t, download)).expect(t, 1, `storage class "netapp" is provisioned by "csi.trident.netapp.io"`)
	})
	t.Run("a restored image keeps the name of its class", func(t *testing.T) {
		check := func(state string) result {
			return guardrails(t, "check", class+"input.yaml", "--state", state, "--complete", "--config", class+"config.yaml")
		}
		check(class+"state.yaml").expect(t, 0).lacks(t, "vm-storage-class")
		ofAnotherBackup := edit(t, read(t, class+"state.yaml"), "backingImage=vmi-old-uid", "backingImage=vmi-other-uid")
		check(file(t, ofAnotherBackup)).expect(t, 1, `uses storage class "lh-old-uid", which is not allowed`)
	})
}
