//! What went wrong in a case, in words that are the same for the same bug.

use std::fmt;

use crate::kernel_log::{WARNING_MARK, past_false_alarm};

/// How many of the callers tell two findings apart.
const CALLERS: usize = 3;

/// The first of these in a line names the kind of report.
const KINDS: [(&str, &str); 13] = [
    ("unreferenced object", "memory leak"),
    ("DMA-API:", "DMA misuse"),
    ("locking", "lock misuse"),
    ("KASAN:", "bad memory access"),
    ("KFENCE:", "bad memory access"),
    ("NULL pointer dereference", "NULL dereference"),
    ("divide error", "division by zero"),
    ("general protection fault", "bad pointer"),
    ("unable to handle page fault", "bad pointer"),
    ("Show Blocked State", "hang"),
    ("INFO: task", "hang"),
    ("BUG", "kernel bug"),
    ("WARNING:", "kernel warning"),
];

/// They start the names of functions that only report or wait.
const BYSTANDERS: [&str; 16] = [
    "kmemleak_",
    "__kmalloc",
    "kmem_cache_alloc",
    "__asan_",
    "dump_stack",
    "__schedule",
    "schedule",
    "wait_for_",
    "__wait_for_",
    "__mutex_lock",
    "kasan_",
    "print_",
    "__warn",
    "report_bug",
    "asm_exc_",
    "exc_",
];

pub struct Finding<'a> {
    kind: &'static str,
    /// A warning's file and line.
    place: Option<&'a str>,
    /// The innermost first.
    pub frames: Vec<Frame<'a>>,
}

pub struct Frame<'a> {
    /// Such as `name+0x1/0x20`.
    pub address: &'a str,
    pub module: Option<&'a str>,
}

/// From what a console has shown, if that has a call trace.
pub fn in_console(console: &str) -> Option<Finding<'_>> {
    let (head, trace) = past_false_alarm(console).split_once(WARNING_MARK)?;
    let kind_of = |line: &str| KINDS.iter().find(|(mark, _)| line.contains(mark)).map(|it| it.1);
    let kind = head.lines().find_map(kind_of).unwrap_or("call trace");
    let place = head
        .lines()
        .filter(|line| line.contains("WARNING:"))
        .find_map(|line| line.split(' ').find(|word| word.contains(".c:") || word.contains(".h:")));
    let stopped_in = head.lines().find_map(|line| Frame::read(line.split_once("RIP: 0010:")?.1));

    let lines = trace.lines().take_while(|line| !line.contains("</TASK>"));
    let lines = lines.map(|line| line.split_once("] ").map_or(line, |(_time, text)| text));
    let is_bystander = |frame: &Frame| BYSTANDERS.iter().any(|it| frame.address.starts_with(it));
    let callers = lines.filter_map(Frame::read).filter(|frame| !is_bystander(frame));
    let mut frames = Vec::from_iter(stopped_in.into_iter().chain(callers));
    frames.dedup_by_key(|frame| frame.function());
    frames.truncate(1 + CALLERS);
    Some(Finding { kind, place, frames })
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = self.place.map(|place| format!(" at {place}")).unwrap_or_default();
        let functions = Vec::from_iter(self.frames.iter().map(Frame::function));
        write!(f, "{}{place} in {}", self.kind, functions.join(" < "))
    }
}

impl<'a> Frame<'a> {
    /// A line that the kernel is unsure of starts with `?`.
    fn read(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let is_plain =
            |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.+/".contains(c));
        let address = words.next().filter(|word| word.contains("+0x")).filter(is_plain)?;
        Some(Self { address, module: words.next().map(|word| word.trim_matches(['[', ']'])) })
    }

    fn function(&self) -> &'a str {
        self.address.split(['.', '+']).next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_known_by_its_place_and_its_sure_callers() {
        let console = "[ 9.1] card: a command failed
[ 9.2] WARNING: CPU: 0 PID: 7 at drivers/card/main.c:12 free_all+0x1/0x20 [card]
[ 9.3] RIP: 0010:free_all+0x1/0x20 [card]
[ 9.4] Call Trace:
[ 9.4]  <TASK>
[ 9.4]  ? stale+0x5/0x10
[ 9.5]  close_card.part.0+0x2/0x30 [card]
[ 9.5]  release+0x3/0x40
[ 9.6] RIP: 0033:0x7f00
[ 9.6]  </TASK>
[ 9.7]  later+0x1/0x2";
        let wanted = "kernel warning at drivers/card/main.c:12 in free_all < close_card < release";
        assert_eq!(in_console(console).unwrap().to_string(), wanted);
    }

    #[test]
    fn a_hang_is_known_by_who_waits() {
        let console = "[ 1.0] sysrq: Show Blocked State\n[ 1.1] Call Trace:
[ 1.2]  __schedule+0x1/0x2\n[ 1.2]  wait_for_completion+0x1/0x2\n[ 1.3]  destroy+0x1/0x2 [card]";
        assert_eq!(in_console(console).unwrap().to_string(), "hang in destroy");
        assert!(in_console("[ 1.0] WARNING: only words").is_none());
    }
}
