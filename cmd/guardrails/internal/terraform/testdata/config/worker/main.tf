terraform {
  required_providers {
    harvester = { source = "harvester/harvester" }
  }
}

variable "name" {}

resource "harvester_virtualmachine" "this" {
  name                    = var.name
  namespace               = "shop"
  run_strategy            = "Manual"
  machine_type            = "q35"
  cpu_pinning             = true
  isolate_emulator_thread = true
  requests { memory = "512Mi" }
  network_interface { name = "pod" }
  dynamic "disk" {
    for_each = { a = "ceph-rbd", b = "lvm-striped" }
    content {
      name               = disk.key
      storage_class_name = disk.value
      access_mode        = "ReadWriteOnce"
      volume_mode        = "Filesystem"
    }
  }
  cloudinit {
    type                  = "configDrive"
    user_data_secret_name = "worker"
  }
}
