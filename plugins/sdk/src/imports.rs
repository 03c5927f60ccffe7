/// Declares a trait for a world's imports, and `Emulator`, which forwards to the real ones.
macro_rules! imports {
    (
        $(#[$attribute:meta])*
        pub trait $name:ident {
            $(fn $method:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? = $import:path;)*
        }
    ) => {
        $(#[$attribute])*
        pub trait $name {
            $(
                #[doc = concat!("See [`", stringify!($import), "`].")]
                fn $method(&mut self, $($argument: $kind),*) $(-> $result)?;
            )*
        }

        /// The real imports. They exist only inside a component.
        pub struct Emulator;

        impl $name for Emulator {
            $(
                #[inline]
                fn $method(&mut self, $($argument: $kind),*) $(-> $result)? {
                    $import($($argument),*)
                }
            )*
        }
    };
}

pub(crate) use imports;
