//! A device's clock, and what it tells those who debug.

use wasmtime::{Result, bail};

use crate::base::record::Record;
use crate::plugin::sandbox::Sandbox;
use crate::wit::{clock, diagnostics};

impl clock::Host for Sandbox {
    fn now(&mut self) -> Result<u64> {
        Ok(self.hardware.now())
    }

    fn wake_at(&mut self, deadline: u64) -> Result<()> {
        self.hardware.reports().wake_at(deadline);
        Ok(())
    }
}

impl diagnostics::Host for Sandbox {
    fn report(&mut self, rule: diagnostics::Rule, message: String) -> Result<()> {
        self.hardware.report(rule, format_args!("{message}"));
        Ok(())
    }

    fn is_tracing(&mut self) -> Result<bool> {
        Ok(self.hardware.diagnostics().is_tracing())
    }

    fn trace(&mut self, command: diagnostics::Item) -> Result<()> {
        self.hardware
            .trace("command", || Record::of("name", command.name).join(command.fields.into()));
        Ok(())
    }

    fn fires(&mut self, fault: u32) -> Result<bool> {
        Ok(self.hardware.fires(fault))
    }

    fn crash(&mut self) -> Result<()> {
        self.hardware.diagnostics().expect_crash();
        bail!("a fault asked for it")
    }

    fn vanish(&mut self, fault: u32) -> Result<()> {
        self.hardware.faults().vanished_by = Some(fault);
        self.crash()
    }
}
