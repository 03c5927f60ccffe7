//! What the lines on a guest's console mean.

/// Every warning, oops, stall and sanitizer report has one.
pub const WARNING_MARK: &str = "Call Trace:";

/// DMA debugging warns so, once, of two memory regions that share a page, which verbs allow.
const FALSE_ALARM: &str = "cacheline tracking EEXIST";

/// The last line of a panic.
pub const PANIC_MARK: &str = "end Kernel panic";

/// How the guest's two init scripts say why they give up.
const SET_UP_MARK: &str = "cannot be set up: ";

/// Panics for want of a root, an init or memory.
const SET_UP_PANICS: [&str; 5] =
    ["kill init", "mount root", "working init", "Requested init", "deadlocked on memory"];

/// How the loader turns away a module that is not built for this kernel or its other modules.
const MODULE_REFUSALS: [&str; 9] = [
    ": version magic '",
    ": disagrees about version of symbol ",
    ": no symbol version for ",
    ": Unknown symbol ",
    ": exports duplicate symbol ",
    "section size must match the kernel's built struct module size",
    "failed to validate module [",
    "x86/modules: Invalid relocation target",
    " module is rejected",
];

#[derive(Default)]
pub struct KernelLog {
    pub warned: bool,
    pub panic: Option<Panic>,
    pub refused_module: Option<String>,
    pub set_up_fault: Option<String>,
    /// Those whose call trace is yet to come. The console and `dmesg` may each be in one.
    false_alarms: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Panic {
    OfSetUp,
    OfKernel,
}

impl KernelLog {
    pub fn read(&mut self, line: &str) {
        let has = |marks: &[&str]| marks.iter().any(|mark| line.contains(mark));
        self.false_alarms += u32::from(line.contains(FALSE_ALARM));
        if line.contains(WARNING_MARK) {
            self.warned |= self.false_alarms == 0;
            self.false_alarms = self.false_alarms.saturating_sub(1);
        }
        if line.contains(PANIC_MARK) {
            self.panic = Some(if has(&SET_UP_PANICS) { Panic::OfSetUp } else { Panic::OfKernel });
        }
        if has(&MODULE_REFUSALS) {
            let message = line.split_once("] ").map_or(line, |(_time, message)| message);
            self.refused_module.get_or_insert(message.into());
        }
        if let Some((_, cause)) = line.split_once(SET_UP_MARK) {
            self.set_up_fault = Some(cause.into());
        }
    }
}

/// The text from its first real warning on, or from before that.
pub fn past_false_alarm(text: &str) -> &str {
    let alarm = text.split_once(FALSE_ALARM).filter(|(before, _)| !before.contains(WARNING_MARK));
    alarm.and_then(|(_, rest)| rest.split_once("end trace")).map_or(text, |(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::{KernelLog, Panic, past_false_alarm};

    fn read(line: &str) -> KernelLog {
        let mut log = KernelLog::default();
        log.read(line);
        log
    }

    #[test]
    fn an_oops_is_the_kernels_fault_and_a_missing_root_is_not() {
        let panic =
            |cause| read(&format!("---[ end Kernel panic - not syncing: {cause} ]---")).panic;
        assert_eq!(panic("Fatal exception"), Some(Panic::OfKernel));
        assert_eq!(
            panic("VFS: Unable to mount root fs on unknown-block(0,0)"),
            Some(Panic::OfSetUp)
        );
    }

    #[test]
    fn a_false_alarm_excuses_only_its_own_call_trace() {
        let alarm = "DMA-API: cacheline tracking EEXIST\nCall Trace:\n---[ end trace ]---\n";
        let mut log = KernelLog::default();
        alarm.lines().for_each(|line| log.read(line));
        assert!(!log.warned);
        log.read("Call Trace:");
        assert!(log.warned);
        assert_eq!(past_false_alarm(&format!("{alarm}BUG")), " ]---\nBUG");
    }

    #[test]
    fn an_unsigned_module_is_not_a_refused_one() {
        let unsigned =
            "[ 1.0] a: module verification failed: signature and/or required key missing";
        assert_eq!(read(unsigned).refused_module, None);
        let refusal = read("[ 1.0] a: Unknown symbol b (err -2)").refused_module;
        assert_eq!(refusal.unwrap(), "a: Unknown symbol b (err -2)");
    }
}
