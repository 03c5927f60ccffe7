//! Congestion control plugins. `wit/congestion.wit` says what each call means.

pub use crate::bindings::congestion::exports::wasmnic::plugin::congestion::{
    Acknowledged, Action, Allowance, Description, Event, Feedback, Interests, Knob, Opened,
    Outcome, Sent, Tuned,
};
use crate::types::{Boot, Instant, Qpn};

pub trait Congestion: Sized {
    fn start(boot: &Boot) -> Result<(Self, Description), String>;
    fn step(&mut self, now: Instant, events: &[Event]) -> Outcome;

    /// Precedes the step that opens a queue pair, if its driver has given it a shared state.
    fn share(&mut self, _qp: Qpn, _state: u32) {}
}

impl From<Interests> for Description {
    fn from(interests: Interests) -> Self {
        Self { interests, window_limit: false, knobs: Vec::new() }
    }
}

/// Makes a component of a type that implements [`Congestion`].
#[macro_export]
macro_rules! export_congestion {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::bindings::congestion::exports::wasmnic::plugin::congestion as wit;
            use $crate::bindings::congestion::wasmnic::plugin::sharing;
            use $crate::{congestion::Congestion, runtime::Instance, types};

            static PLUGIN: Instance<$plugin> = Instance::empty();
            struct Component;

            impl wit::Guest for Component {
                fn start(boot: types::Boot) -> ::std::result::Result<wit::Description, String> {
                    PLUGIN.start(&boot, Congestion::start)
                }

                fn step(now: u64, events: Vec<wit::Event>) -> wit::Outcome {
                    PLUGIN.with(|it| {
                        for event in &events {
                            if let wit::Event::Opened(opened) = event
                                && let Some(state) = sharing::state_of(opened.qp)
                            {
                                Congestion::share(it, opened.qp, state);
                            }
                        }
                        Congestion::step(it, now, &events)
                    })
                }
            }

            $crate::bindings::congestion::export_congestion_bindings!(Component);
        };
    };
}
