//! How far a guest has come by its own word, and what that and its kernel's log make of it.

use crate::kernel_log::{KernelLog, Panic};
use crate::verdict::{BROKEN_LAB, Failure};

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    FirstBoot,
    NicUp,
    Script,
    Ended,
}

#[derive(Default)]
pub struct Progress {
    pub kernel: KernelLog,
    pub barriers: u32,
    has_own_modules: bool,
    stage: Stage,
    boots: u32,
    may_reboot: bool,
    /// Whether it cannot run another script, whatever its kernel says.
    is_lost: bool,
    /// The first. Its reason goes after the guest's name.
    failure: Option<Failure>,
}

impl Progress {
    pub fn new(has_own_modules: bool) -> Self {
        Self { has_own_modules, ..Self::default() }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub fn has_ended(&self) -> bool {
        self.stage == Stage::Ended || self.failure.is_some()
    }

    pub fn is_in_first_boot(&self) -> bool {
        self.stage == Stage::FirstBoot
    }

    /// Returns the number of earlier boots, unless nobody asked for this one.
    pub fn booted(&mut self) -> Option<u32> {
        if self.boots > 0 && !self.may_reboot {
            self.is_lost = true;
            self.fail(Failure::finding("restarted without running the reboot command"));
            return None;
        }
        (self.stage, self.may_reboot) = (Stage::NicUp, false);
        self.boots += 1;
        Some(self.boots - 1)
    }

    pub fn started(&mut self) {
        self.stage = Stage::Script;
    }

    pub fn rebooting(&mut self) {
        self.may_reboot = true;
    }

    pub fn ended(&mut self, status: u8) {
        let no_nic = "could not bring its NIC up";
        match (self.stage, status) {
            (_, 0) => {}
            (Stage::NicUp, _) if self.kernel.refused_module.is_some() => self.fail_for_module(),
            (Stage::NicUp, BROKEN_LAB..=127) => self.fail(Failure::broken(no_nic)),
            (Stage::NicUp, _) => self.fail(Failure::finding(no_nic)),
            _ => self.fail(Failure { status, reason: format!("exited with {status}") }),
        }
        self.is_lost |= self.stage == Stage::NicUp;
        self.stage = Stage::Ended;
    }

    pub fn lose(&mut self) {
        self.is_lost = true;
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost || self.kernel.panic.is_some()
    }

    /// Whether it may yet say that its job has ended.
    pub fn is_busy(&self) -> bool {
        self.stage != Stage::Ended && !self.is_lost()
    }

    /// Whether it can run another script. Many a warning comes only once, so one rules that out.
    pub fn is_fit(&self) -> bool {
        let has_complaint =
            self.kernel.warned || (self.has_own_modules && self.kernel.refused_module.is_some());
        self.stage == Stage::Ended && !self.is_lost() && !has_complaint
    }

    /// Forgets its last script, and holds up no other guest's boot.
    pub fn stand_by(&mut self) {
        (self.failure, self.barriers) = (None, u32::MAX);
    }

    /// To a script that starts now, this is the first boot.
    pub fn start_again(&mut self) {
        *self = Self { stage: Stage::Script, boots: 1, ..Self::new(self.has_own_modules) };
    }

    pub fn powered_off(&mut self) {
        self.is_lost = true;
        self.fail(match self.stage {
            Stage::FirstBoot => Failure::broken("ended before it had booted"),
            _ => Failure::finding("powered off"),
        });
    }

    pub fn read_kernel_line(&mut self, line: &str) {
        self.kernel.read(line);
        if self.has_own_modules {
            self.fail_for_module();
        }
        match self.kernel.panic {
            Some(Panic::OfSetUp) if self.stage == Stage::FirstBoot => {
                let cause = self.kernel.set_up_fault.as_deref().unwrap_or("its console says why");
                self.fail(Failure::broken(format!("cannot be set up: {cause}")));
            }
            Some(_) => self.fail(Failure::finding("had a kernel panic")),
            None => {}
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
    }

    fn fail_for_module(&mut self) {
        if let Some(message) = &self.kernel.refused_module {
            self.fail(Failure::broken(format!("has a module that does not fit: {message}")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Progress;

    const REFUSAL: &str = "mlx5_ib: disagrees about version of symbol module_layout";

    fn status(has_own_modules: bool, events: impl FnOnce(&mut Progress)) -> u8 {
        let mut progress = Progress::new(has_own_modules);
        assert_eq!(progress.booted(), Some(0));
        events(&mut progress);
        progress.failure().map_or(0, |failure| failure.status)
    }

    #[test]
    fn a_failed_probe_is_a_finding_unless_the_set_up_is_to_blame() {
        assert_eq!(status(true, |it| it.ended(1)), 1);
        assert_eq!(status(false, |it| it.ended(127)), 125);
        let refused = |it: &mut Progress| {
            it.read_kernel_line(REFUSAL);
            it.ended(1);
        };
        assert_eq!(status(false, refused), 125);
    }

    #[test]
    fn a_refused_module_breaks_a_passing_script_only_if_modules_were_replaced() {
        let passes = |it: &mut Progress| {
            it.started();
            it.read_kernel_line(REFUSAL);
            it.ended(0);
        };
        assert_eq!((status(true, passes), status(false, passes)), (125, 0));
    }
}
