//! Transport plugins. The files in `wit/nic` say what each call means.

pub use crate::bindings::transport::exports::wasmnic::nic::transport::{
    Acknowledged, Action, Burst, Event, Finished, HeaderField, Opcode, Outcome, Packets, Post,
    ReadBytes, RequestBytes, Sent, Source, Stalled, Target, Traits, Update,
};
pub use crate::bindings::transport::wasmnic::nic::placement::{self, Fault};
use crate::types::{
    Arrival, AtomicOperation, Boot, Instant, IpAddress, Progress, Qpn, RemoteMemory, Service,
};

pub trait Transport: Sized {
    /// What it carries out. Unless it says otherwise, that is all that InfiniBand has, and DC.
    const SERVICES: &[Service] = &[
        Service::Reliable,
        Service::Unreliable,
        Service::Datagram,
        Service::Management,
        Service::SubnetManagement,
        Service::Extended,
        Service::DynamicInitiator,
        Service::DynamicTarget,
    ];

    fn start(boot: &Boot) -> Result<(Self, Vec<Opcode>), String>;
    fn step(
        &mut self,
        memory: &mut impl Placement,
        now: Instant,
        events: &[Event],
        headers: &[u8],
    ) -> Outcome;
    fn inspect(&self, qp: Qpn) -> Option<Progress>;
}

crate::imports::imports! {
    /// What a transport can do with the packets of the current step.
    pub trait Placement {
        fn write(packets: u32, to: RemoteMemory, rest: u32, begins: bool) -> Result<(), Fault>
            = placement::write;
        fn admit_read(packets: u32, source: RemoteMemory, length: u32, repeated: bool)
            -> Result<(), Fault> = placement::admit_read;
        fn atomic(packets: u32, at: RemoteMemory, operation: AtomicOperation)
            -> Result<u64, Fault> = placement::atomic;
        fn receive(packets: u32, offset: u32) -> Result<(), Fault> = placement::receive;
        fn deliver(packets: u32, arrival: Arrival) -> Result<(), Fault> = placement::deliver;
        fn scatter(packets: u32, request: u32, offset: u32) -> Result<(), Fault>
            = placement::scatter;
        fn scatter_value(packets: u32, request: u32, value: u64) -> Result<(), Fault>
            = placement::scatter_value;
        fn hold(packets: u32) -> bool = placement::hold;
        fn sender(packets: u32) -> IpAddress = placement::sender;
        fn destination(qp: Qpn, request: u32) -> Option<IpAddress> = placement::destination;
        fn window(qp: Qpn) -> Option<u32> = placement::window;
    }
}

/// Makes a component of a type that implements [`Transport`].
#[macro_export]
macro_rules! export_transport {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::bindings::transport::exports::wasmnic::nic::transport as wit;
            use $crate::transport::{Emulator, Transport};
            use $crate::{runtime::Instance, types};

            static PLUGIN: Instance<$plugin> = Instance::empty();
            struct Component;

            impl wit::Guest for Component {
                fn start(boot: types::Boot) -> ::std::result::Result<Vec<wit::Opcode>, String> {
                    PLUGIN.start(&boot, Transport::start)
                }

                fn services() -> Vec<types::Service> {
                    <$plugin as Transport>::SERVICES.to_vec()
                }

                fn step(now: u64, events: Vec<wit::Event>, headers: Vec<u8>) -> wit::Outcome {
                    PLUGIN.with(|it| Transport::step(it, &mut Emulator, now, &events, &headers))
                }

                fn inspect(qp: types::Qpn) -> Option<types::Progress> {
                    PLUGIN.with(|it| Transport::inspect(it, qp))
                }
            }

            $crate::bindings::transport::export_transport_bindings!(Component);
        };
    };
}
