//! ICRC plugins. `wit/icrc.wit` says what each call means.

pub use crate::bindings::icrc::exports::wasmnic::plugin::icrc::{
    ByteOrder, Description, Header, MaskedField, Recipe,
};
use crate::types::Boot;

pub trait Icrc: Sized {
    fn start(boot: &Boot) -> Result<(Self, Description), String>;
    /// The packet is the plugin's own copy, free to be masked in place.
    fn checksum(&mut self, packet: &mut [u8]) -> u32;
}

/// Makes a component of a type that implements [`Icrc`].
#[macro_export]
macro_rules! export_icrc {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::bindings::icrc::exports::wasmnic::plugin::icrc as wit;
            use $crate::{icrc::Icrc, runtime::Instance, types};

            static PLUGIN: Instance<$plugin> = Instance::empty();
            struct Component;

            impl wit::Guest for Component {
                fn start(boot: types::Boot) -> ::std::result::Result<wit::Description, String> {
                    PLUGIN.start(&boot, Icrc::start)
                }

                fn checksum(mut packet: Vec<u8>) -> u32 {
                    PLUGIN.with(|it| Icrc::checksum(it, &mut packet))
                }
            }

            $crate::bindings::icrc::export_icrc_bindings!(Component);
        };
    };
}
