//! The standard transport, which also calls its imports with anything and spoils its outcomes.
//!
//! Its dice are the extension headers of packets with the opcode 0xff. With none left, it behaves.

use ib_transport::IbTransport;
use test_mischief::{Dice, Odd};
use wasmnic_plugin::transport::{Event, Opcode, Outcome, Placement, Traits, Transport};
use wasmnic_plugin::types::{Boot, Instant, Progress, Qpn};

const DICE: Opcode =
    Opcode { code: 0xff, extension_length: 52, traits: Traits::empty(), initiator: None };

pub struct OddTransport {
    sound: IbTransport<true>,
    dice: Dice,
}

impl Transport for OddTransport {
    fn start(boot: &Boot) -> Result<(Self, Vec<Opcode>), String> {
        let (sound, opcodes) = IbTransport::start(boot)?;
        Ok((Self { sound, dice: Dice::default() }, [opcodes, vec![DICE]].concat()))
    }

    fn step(
        &mut self,
        memory: &mut impl Placement,
        now: Instant,
        events: &[Event],
        headers: &[u8],
    ) -> Outcome {
        if headers.first() == Some(&DICE.code) {
            self.dice.0.extend(&headers[headers.len() - usize::from(DICE.extension_length)..]);
            return self.sound.step(memory, now, &[], &[]);
        }
        for event in events {
            if let Event::Packets(packets) = event {
                let packets = self.dice.spoilt(packets.id);
                misuse(memory, packets, &mut self.dice);
            }
        }
        let mut outcome = self.sound.step(memory, now, events, headers);
        if !outcome.actions.is_empty() && self.dice.draw() {
            outcome.spoil(&mut self.dice);
        }
        outcome
    }

    fn inspect(&self, qp: Qpn) -> Option<Progress> {
        self.sound.inspect(qp)
    }
}

fn misuse(memory: &mut impl Placement, packets: u32, dice: &mut Dice) {
    match dice.below(24) {
        1 => _ = memory.write(packets, dice.draw(), dice.draw(), dice.draw()),
        2 => _ = memory.admit_read(packets, dice.draw(), dice.draw(), dice.draw()),
        3 => _ = memory.atomic(packets, dice.draw(), dice.draw()),
        4 => _ = memory.receive(packets, dice.draw()),
        5 => _ = memory.deliver(packets, dice.draw()),
        6 => _ = memory.scatter(packets, dice.draw(), dice.draw()),
        7 => _ = memory.scatter_value(packets, dice.draw(), dice.draw()),
        8 => _ = memory.hold(packets),
        9 => _ = memory.sender(packets),
        10 => _ = memory.destination(dice.draw(), dice.draw()),
        11 => _ = memory.window(dice.draw()),
        _ => {}
    }
}

wasmnic_plugin::export_transport!(OddTransport);
