//! A mailbox command, whose context lies in guest memory.

use firmware::checker::check_fields;
use firmware::error;
use firmware::error::{Error, Refusal::*, Result};
use hns_layout::{Opcode, mailbox_opcode, post_mbox};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::diagnostics::Rule;
use wasmnic_spec::Layout;

pub struct Letter {
    /// The data of the command that posted it.
    envelope: [u8; post_mbox::SIZE],
    /// For the trace: the context that was read or written, and whether it was the answer.
    pub context: Option<(Layout, Vec<u8>, bool)>,
}

impl Letter {
    pub fn new(data: &[u8]) -> Self {
        Self { envelope: *data.first_chunk().expect("a descriptor holds one"), context: None }
    }

    pub fn opcode(&self) -> u16 {
        post_mbox::CMD.get(&self.envelope).into()
    }

    pub fn row(&self) -> Option<&'static Opcode> {
        mailbox_opcode::ALL.iter().find(|row| row.number == self.opcode())
    }

    pub fn object<N: From<u32>>(&self) -> N {
        post_mbox::TAG.get(&self.envelope).into()
    }

    /// That of the event which is to end it, unless the driver polls.
    pub fn token(&self) -> Option<u16> {
        post_mbox::EVENT_EN.get(&self.envelope).then(|| post_mbox::TOKEN.get(&self.envelope))
    }

    pub fn read(&mut self, host: &mut dyn Host, layout: Layout) -> Result<Vec<u8>> {
        let context = self.input(host, layout.size)?;
        self.context = Some((layout, context.clone(), false));
        check_fields(&[layout], &context).map(|()| context)
    }

    /// Reads a context and the mask that follows it.
    pub fn read_change(&mut self, host: &mut dyn Host, layout: Layout) -> Result<Change> {
        let mut values = self.input(host, 2 * layout.size)?;
        let kept = values.split_off(layout.size);
        // What is not to change may hold anything.
        values.iter_mut().zip(&kept).for_each(|(value, kept)| *value &= !kept);
        self.context = Some((layout, values.clone(), false));
        check_fields(&[layout], &values).map(|()| Change { values, kept })
    }

    pub fn answer(
        &mut self,
        host: &mut dyn Host,
        layout: Option<Layout>,
        context: Vec<u8>,
    ) -> Result {
        let address = post_mbox::OUT_PARAM.get(&self.envelope);
        let is_written = host.write(address, &context);
        self.context = layout.map(|layout| (layout, context, true));
        if is_written { Ok(()) } else { Err(unmapped(host, address)) }
    }

    fn input(&self, host: &mut dyn Host, length: usize) -> Result<Vec<u8>> {
        let address = post_mbox::IN_PARAM.get(&self.envelope);
        host.read(address, length as u32).ok_or_else(|| unmapped(host, address))
    }
}

fn unmapped(host: &mut dyn Host, address: u64) -> Error {
    let error = error!(BadParameter, "the mailbox at {address:#x} is not mapped");
    host.report(Rule::UnmappedDma, &error.cause);
    error
}

/// New values for some bits of a context.
pub struct Change {
    values: Vec<u8>,
    /// A bit that is set here stays as it is.
    kept: Vec<u8>,
}

impl Change {
    pub fn apply(&self, context: &mut [u8]) {
        for ((byte, value), kept) in context.iter_mut().zip(&self.values).zip(&self.kept) {
            *byte = *byte & kept | value;
        }
    }

    /// A field that changes reads as zero in it.
    pub fn mask(&self) -> &[u8] {
        &self.kept
    }
}
