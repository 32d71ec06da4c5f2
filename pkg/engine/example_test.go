package engine_test

import (
	"fmt"
	"log"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

func ExampleJudge() {
	cfg, err := config.Parse([]byte("mode: deny"))
	if err != nil {
		log.Fatal(err)
	}
	withSharedDisk := func(name string) object.Object {
		vm, err := object.KindVM.Type().Decode(fmt.Appendf(nil, `{
			"metadata": {"namespace": "shop", "name": %q},
			"spec": {"template": {"spec": {"volumes": [{"name": "root", "persistentVolumeClaim": {"claimName": "data"}}]}}}}`, name))
		if err != nil {
			log.Fatal(err)
		}
		return vm
	}

	store := state.New()
	store.Put(state.Summarize(withSharedDisk("db-1")))
	store.Read("shop", func(view *state.View) {
		fmt.Println(engine.Judge(cfg, view, engine.NewRequest(withSharedDisk("db-2"), nil), time.Now()).Message())
	})
	// Output: [pvc-single-writer] spec.template.spec.volumes[0]: PVC "data" is already attached for writing to VM "db-1"; detach it there or use another volume
}
