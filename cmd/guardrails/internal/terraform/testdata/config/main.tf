terraform {
  required_providers {
    harvester = { source = "harvester/harvester" }
  }
}

# The second plan has grown = true.
variable "grown" { default = false }

resource "harvester_image" "leap" {
  name               = "leap"
  namespace          = "shop"
  display_name       = "Leap"
  source_type        = "download"
  url                = "https://images.example.com/leap.qcow2"
  checksum           = "00ff"
  storage_class_name = "harvester-longhorn"
  tags               = { os = "leap" }
}

resource "harvester_volume" "data" {
  name               = "data"
  namespace          = "shop"
  size               = var.grown ? "30Gi" : "20Gi"
  storage_class_name = "harvester-longhorn"
  description        = "shared by nobody"
}

resource "harvester_volume" "copy" {
  name      = "copy"
  namespace = "shop"
  image     = "leap"
}

resource "harvester_virtualmachine" "web" {
  name            = "web"
  namespace       = "shop"
  cpu             = var.grown ? 4 : 2
  memory          = "4Gi"
  reserved_memory = "256Mi"
  run_strategy    = "Manual"
  efi             = true
  secure_boot     = true
  hostname        = "www"
  machine_type    = "q35"
  tags            = { team = "shop" }
  labels          = { app = "web" }
  node_selector   = { zone = "a" }
  tpm { name = "tpm" }
  network_interface {
    name         = "nic-1"
    network_name = "shop/vlan10"
    mac_address  = "52:54:00:00:00:01"
  }
  network_interface { name = "pod" }
  disk {
    name       = "root"
    size       = "40Gi"
    boot_order = 1
    image      = harvester_image.leap.id
  }
  disk {
    name                 = "data"
    existing_volume_name = harvester_volume.data.name
    hot_plug             = true
  }
  disk {
    name                 = "drivers"
    type                 = "cd-rom"
    container_image_name = "registry.example.com/drivers:1"
  }
  disk {
    name = "empty"
    type = "cd-rom"
  }
  cloudinit { user_data = "#cloud-config\npassword: hunter2\n" }
}

module "worker" {
  source = "./worker"
  count  = 2
  name   = "worker-${count.index}"
}

# Its disk is web's already.
resource "harvester_virtualmachine" "rival" {
  count        = var.grown ? 1 : 0
  name         = "rival"
  namespace    = "shop"
  run_strategy = "Manual"
  network_interface { name = "pod" }
  disk {
    name                 = "data"
    existing_volume_name = "data"
  }
  depends_on = [harvester_virtualmachine.web]
}
