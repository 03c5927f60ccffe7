# shellcheck shell=bash
# Makes drivers/, which holds those that Debian does not build for x86-64, and a Kbuild file for them.
unpack_linux "$1" "$2" . drivers/{infiniband/hw/{efa,hns},net/ethernet/hisilicon/hns3}

cat >Kbuild <<'END'
DEVICES ?= efa hns

hns3 := drivers/net/ethernet/hisilicon/hns3
folders-hns := $(hns3)/ drivers/infiniband/hw/hns/
folders-efa := drivers/infiniband/hw/efa/
obj-m := $(foreach device,$(DEVICES),$(folders-$(device)))

# What Debian's config has for arm64, without the driver of virtual functions.
export CONFIG_HNS3 := m
export CONFIG_HNS3_DCB := y
export CONFIG_HNS3_ENET := m
export CONFIG_HNS3_HCLGE := m
export CONFIG_INFINIBAND_EFA := m
export CONFIG_INFINIBAND_HNS_HIP08 := m
subdir-ccflags-y := -DCONFIG_HNS3_DCB=1

# The drivers look for these in the kernel's tree, and its headers lack them.
subdir-ccflags-y += $(addprefix -I$(abspath $(src))/$(hns3)/,. hns3pf hns3_common)
END
