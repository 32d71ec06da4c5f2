# Windows boots with Secure Boot. The OS is what the VM's label or preference says; Harvester's UI sets the label.
apiVersion: guardrails.harvesterhci.io/v1beta1
kind: GuardrailRule
metadata:
  name: windows-secure-boot
spec:
  subject: vm
  when: vm.labels[?'harvesterhci.io/os'].orValue('') == 'windows' || vm.preference.startsWith('windows')
  require: vm.secureBoot
  message: a Windows VM must use Secure Boot
  remedy: boot it in EFI mode, with Secure Boot
