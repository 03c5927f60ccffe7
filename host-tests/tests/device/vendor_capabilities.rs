//! The registers that devices have in configuration space. Offsets are written out again here.

use mlx5_driver::Network;
use wasmnic::{CapabilityAccess, NicId, PluginKind, PluginSpec};

struct Capability {
    network: Network,
    nic: NicId,
    capability: u8,
}

impl Capability {
    fn of(device: &str, parameters: &str, capability: u8) -> Self {
        let (network, mut spec) = (Network::new(), Network::spec(0));
        spec.device = PluginSpec::builtin(PluginKind::Device, device).unwrap();
        spec.device.parameters = crate::pairs(parameters);
        let nic = network.engine().add_nic(spec).unwrap();
        Self { network, nic, capability }
    }

    fn read(&self, offset: u8) -> u32 {
        let access = CapabilityAccess { capability: self.capability, offset, size: 4 };
        self.network.engine().nic(self.nic).read_capability(self.network.now(), access).unwrap()
    }

    fn write(&self, offset: u8, value: u32) {
        let access = CapabilityAccess { capability: self.capability, offset, size: 4 };
        self.network.engine().nic(self.nic).write_capability(self.network.now(), access, value);
    }

    /// Points virtio's window at bytes of BAR 0.
    fn at(&self, offset: u32, length: u32) -> &Self {
        self.write(8, offset);
        self.write(12, length);
        self
    }
}

#[test]
fn the_gateway_of_a_physical_function_leads_to_locked_registers() {
    let gateway = Capability::of("mlx5", "identity=connectx-6-dx", 0);
    let [first, second] = [(); 2].map(|()| gateway.read(0x8));
    gateway.write(0xc, first);
    gateway.write(0xc, second);
    assert!(first != 0 && first != second && gateway.read(0xc) == first);

    // mstflint needs the first three, and with the last Linux would offer a dump.
    let exists = [0x1, 0xa, 0x2, 0x7].map(|space| {
        gateway.write(0x4, space);
        gateway.read(0x4) >> 29 != 0
    });
    assert_eq!(exists, [true, true, true, false]);
    gateway.write(0x4, 0x2);
    gateway.write(0x10, 0xf_0014);
    assert_eq!([0x10, 0x14].map(|offset| gateway.read(offset)), [0x800f_0014, 0xbad0_cafe]);
}

const DATA: u8 = 16;

#[test]
fn virtios_window_reads_and_writes_the_bar() {
    let window = Capability::of("virtio-net", "mtu=1400", 4);
    let declared =
        window.network.engine().nic(window.nic).pci_function().vendor_capabilities[4].clone();
    assert_eq!(declared[..2], [20, 5]);
    assert_eq!(window.at(0x200a, 2).read(DATA), 1400);

    // Chooses the second word of the features.
    window.at(0x0, 4).write(DATA, 1);
    assert_eq!(window.at(0x4, 4).read(DATA), 0x8100_0003);
    for (offset, length) in [(0x0, 3), (0x1, 4), (0x4000, 4)] {
        window.at(offset, length).write(DATA, 0);
    }
    assert_eq!(window.at(0x0, 4).read(DATA), 1);
}

#[test]
fn virtios_interrupt_status_shows_a_change_until_it_is_read() {
    let window = Capability::of("virtio-net", "", 4);
    assert_eq!(window.at(0x1000, 1).read(DATA), 0);
    window.network.engine().set_link("nic0", false).unwrap();
    window.network.settle();
    assert_eq!([(); 2].map(|()| window.read(DATA)), [2, 0]);
}

#[test]
fn virtio_refuses_a_feature_without_the_one_that_it_needs() {
    const FEATURES_OK: u32 = 8;
    let window = Capability::of("virtio-net", "", 4);
    for (features, status) in [(1 << 11, 0), (1 << 18, 0), (1 << 11 | 1, FEATURES_OK)] {
        for (offset, value) in [(0x8, 0), (0xc, features), (0x8, 1), (0xc, 1)] {
            window.at(offset, 4).write(DATA, value);
        }
        window.at(0x14, 1).write(DATA, FEATURES_OK);
        assert_eq!(window.read(DATA), status);
    }
}
