files: [rule.yaml, state.yaml]
manifests:
  vm:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {namespace: shop, name: desk, labels: {harvesterhci.io/os: windows}}
    spec:
      runStrategy: RerunOnFailure
      template: {spec: {domain: {devices: {}, resources: {limits: {cpu: "2", memory: 4Gi}}}}}
cases:
  - name: BIOS
    base: vm
    verdict: deny
    message: >-
      [windows-secure-boot] spec.template.spec.domain.firmware: a Windows VM must use Secure Boot; boot it in EFI mode, with Secure Boot
  - name: EFI without Secure Boot
    base: vm
    edits: [{op: add, path: /spec/template/spec/domain/firmware/bootloader/efi, value: {secureBoot: false}}]
    verdict: deny
    message: >-
      [windows-secure-boot] spec.template.spec.domain.firmware: a Windows VM must use Secure Boot; boot it in EFI mode, with Secure Boot
  - name: EFI, which has it by default
    base: vm
    edits: [{op: add, path: /spec/template/spec/domain/firmware/bootloader/efi, value: {}}]
    verdict: allow
  - name: from the preference
    base: vm
    edits: [{op: add, path: /spec/preference, value: {name: windows.11}}]
    verdict: allow
  - name: Linux
    base: vm
    edits: [{op: replace, path: /metadata/labels/harvesterhci.io~1os, value: linux}]
    verdict: allow
