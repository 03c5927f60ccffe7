//! An engine and its virtual clock.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use wasmnic::{Engine, NicId, NicSpec, PluginKind, PluginSpec, PortId, Record};

thread_local!(static CALLS: Cell<u64> = const { Cell::new(0) });

/// Clones share the engine.
#[derive(Clone)]
pub struct Network(Rc<State>);

struct State {
    engine: RefCell<Engine>,
    now: Cell<Duration>,
    cable: OnceCell<PortId>,
    builds: Option<PathBuf>,
}

impl Default for Network {
    fn default() -> Self {
        Self::new()
    }
}

impl Network {
    pub fn new() -> Self {
        Self::on(Engine::new().unwrap())
    }

    pub fn on(engine: Engine) -> Self {
        Self::with_plugins_from(engine, None)
    }

    /// The folder has other builds of the built-in plugins, to run in their place.
    pub fn with_plugins_from(engine: Engine, builds: Option<PathBuf>) -> Self {
        let (now, cable) = Default::default();
        Self(Rc::new(State { engine: engine.into(), now, cable, builds }))
    }

    pub fn install(&self, mut spec: NicSpec) -> NicId {
        for (folder, kind) in
            self.0.builds.iter().flat_map(|it| PluginKind::ALL.map(|kind| (it, kind)))
        {
            let plugin = spec.plugin_mut(kind);
            let file = format!("{kind}_{}.wasm", plugin.label.replace('-', "_"));
            if PluginSpec::builtin(kind, &plugin.label).is_some() {
                plugin.wasm = std::fs::read(folder.join(file)).unwrap().into();
            }
        }
        self.engine().add_nic(spec).unwrap()
    }

    pub fn engine(&self) -> RefMut<'_, Engine> {
        CALLS.set(CALLS.get() + 1);
        self.0.engine.borrow_mut()
    }

    /// How often this thread has turned to any engine. While one step goes on, it stands still.
    pub fn calls() -> u64 {
        CALLS.get()
    }

    /// The outside port `cable`, which is added at the first call.
    pub fn cable(&self) -> PortId {
        *self.0.cable.get_or_init(|| self.engine().add_port("cable", None).unwrap())
    }

    /// The frames that wait at an outside port.
    pub fn take_frames(&self, port: PortId) -> Vec<Vec<u8>> {
        let mut frames = Vec::new();
        self.engine().collect(port, |frame| {
            frames.push(frame.into());
            true
        });
        frames
    }

    pub fn now(&self) -> Duration {
        self.0.now.get()
    }

    pub fn set_time(&self, now: Duration) {
        self.0.now.set(now);
    }

    /// The NIC `nicINDEX` with the default plugins, to change before `Driver::probe`.
    pub fn spec(index: u8) -> NicSpec {
        NicSpec::new(&format!("nic{index}"), [2, 0, 0, 0, 0, index + 1])
    }

    pub fn read_bar<const N: usize>(&self, nic: NicId, bar: u8, offset: u64) -> [u8; N] {
        let mut data = [0; N];
        self.engine().nic(nic).read_bar(self.now(), bar, offset, &mut data);
        data
    }

    pub fn write_bar(&self, nic: NicId, bar: u8, offset: u64, data: &[u8]) {
        self.engine().nic(nic).write_bar(self.now(), bar, offset, data);
    }

    pub fn objects(&self, nic: NicId, only: Option<&str>) -> Vec<Record> {
        let (engine, mut objects) = (self.engine(), Vec::new());
        let kinds = engine.nic(nic).object_kinds(self.now(), only).unwrap();
        for kind in kinds {
            let mut next = Some(0);
            while let Some(first) = next {
                let page = engine.nic(nic).objects(self.now(), &kind, first).unwrap();
                objects.extend(page.objects);
                next = page.next;
            }
        }
        objects
    }

    /// One round of the engine, which says when it wants the next.
    pub fn step(&self) -> Option<Duration> {
        self.engine().run(self.now())
    }

    /// Does all that takes no time, and returns the next deadline.
    pub fn settle(&self) -> Option<Duration> {
        loop {
            match self.step() {
                Some(next) if next <= self.now() => {}
                next => return next,
            }
        }
    }

    pub fn run_for(&self, time: Duration) {
        self.run_until(time, || None::<()>);
    }

    /// Lets time pass until there is a result, or `patience` has run out.
    pub fn run_until<T>(
        &self,
        patience: Duration,
        mut result: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let end = self.now() + patience;
        loop {
            let next = self.settle();
            if let found @ Some(_) = result() {
                return found;
            } else if self.now() == end {
                return None;
            }
            self.set_time(next.unwrap_or(end).min(end));
        }
    }
}
