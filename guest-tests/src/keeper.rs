//! A kept lab: a process in the background that runs one caller's script after another.

use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::Options;
use crate::door::{self, Caller, Door, Wish};
use crate::job::{Job, Task};
use crate::junit::Case;
use crate::lab::{Lab, Limits};
use crate::outputs::Outputs;
use crate::process::{self, POLL_INTERVAL, Side};
use crate::verdict::Verdict;
use crate::{report, streams};

/// A guest that takes longer to end its processes is replaced.
const TIME_TO_STOP_SCRIPT: Duration = Duration::from_secs(10);

/// Returns once the guests are up, and in the background once the lab has ended.
pub fn start(options: &Options, idle_time: Duration) -> Result<u8> {
    let (job, door) = (Job::kept()?, Door::open()?);
    let (starters_end, keepers_end) = UnixStream::pair()?;
    if process::fork_to_background()? == Side::Foreground {
        drop((door, keepers_end));
        return door::await_status(starters_end);
    }
    drop(starters_end);

    let mut keeper = Keeper { options, idle_time, door, caller: Some(Caller::new(keepers_end)?) };
    let verdict = report::produce(options, &[], |outputs, cases| keeper.keep(&job, outputs, cases));
    // Whoever hears that the lab has ended can start the next.
    drop(keeper.door);
    let status = verdict.status();
    keeper.caller.map_or(Ok(()), |caller| caller.answer(status))?;
    Ok(status)
}

struct Keeper<'a> {
    options: &'a Options,
    idle_time: Duration,
    door: Door,
    /// Who waits for an exit status.
    caller: Option<Caller>,
}

impl Keeper<'_> {
    fn keep(&mut self, job: &Job, outputs: &Outputs, cases: &mut Vec<Case>) -> Result<Verdict> {
        let mut lab = Lab::boot(self.options, job, outputs)?;
        let mut verdict = lab.watch(self.limits(self.options.timeout), cases)?;
        lab.add_late_failure(&mut verdict);
        if matches!(verdict, Verdict::Passed) {
            self.answer(verdict.status())?;
            while let Some(task) = self.next_task(&mut lab)? {
                let status = self.perform(&mut lab, &task)?;
                self.answer(status)?;
            }
            lab.dismiss_guests(cases)?;
        }
        Ok(lab.close(verdict, cases))
    }

    /// Returns nothing when it is time for the lab to end.
    fn next_task(&mut self, lab: &mut Lab) -> Result<Option<Task>> {
        let deadline = Instant::now() + self.idle_time;
        while Instant::now() < deadline && !lab.is_interrupted() {
            lab.idle()?;
            if let Some((caller, wish)) = self.door.next_caller() {
                self.caller = Some(caller);
                return Ok(match wish {
                    Wish::Run(task) => Some(task),
                    Wish::Stop => None,
                });
            }
            sleep(POLL_INTERVAL);
        }
        Ok(None)
    }

    /// Only the loss of wasmnic is an error. After anything else the lab goes on.
    fn perform(&self, lab: &mut Lab, task: &Task) -> Result<u8> {
        let mut cases = Vec::new();
        let verdict = self.run_script(lab, task, &mut cases);
        lab.check_emulator()?;
        if matches!(verdict, Err(_) | Ok(Verdict::Interrupted { .. })) {
            // Its reader may have gone, which must not cost the guests.
            streams::release_output()?;
        }
        let mut verdict = verdict.unwrap_or_else(|error| Verdict::Failed(error.into()));
        lab.add_late_failure(&mut verdict);
        lab.show_logs(&verdict);
        if !matches!(verdict, Verdict::Passed) {
            lab.stop_script(TIME_TO_STOP_SCRIPT, &mut cases)?;
        }
        report::add_failed_case(&mut verdict, &cases);
        report::announce(&verdict, Some(lab.logs()));
        Ok(verdict.status())
    }

    fn run_script(&self, lab: &mut Lab, task: &Task, cases: &mut Vec<Case>) -> Result<Verdict> {
        if lab.replace_unfit_guests()? {
            let verdict = lab.watch(self.limits(self.options.timeout), cases)?;
            if !matches!(verdict, Verdict::Passed) {
                return Ok(verdict);
            }
        }
        lab.start_script(task)?;
        lab.watch(self.limits(task.timeout), cases)
    }

    fn limits(&self, seconds: u32) -> Limits<'_> {
        Limits { seconds: Some(seconds), caller: self.caller.as_ref() }
    }

    fn answer(&mut self, status: u8) -> Result<()> {
        Ok(self.caller.take().map_or(Ok(()), |caller| caller.answer(status))?)
    }
}
