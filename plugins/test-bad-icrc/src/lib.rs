//! The standard ICRC, called for each packet, with the mischief that `test-mischief` describes.

use roce_icrc::RoceIcrc;
use test_mischief::{Plan, hoard_memory, never_return, without_parameters};
use wasmnic_plugin::icrc::{Description, Icrc, Recipe};
use wasmnic_plugin::types::Boot;

#[derive(Clone, Copy)]
enum Mischief {
    /// Only with this does the plugin declare a recipe.
    Recipe(fn(&mut Recipe)),
    Checksum(fn(u32) -> u32),
}

const MISCHIEF: &[(&str, Mischief)] = &[
    ("endless", Mischief::Checksum(|_| never_return())),
    ("greedy", Mischief::Checksum(|_| hoard_memory())),
    ("wrong-checksum", Mischief::Checksum(|sum| !sum)),
    ("wrong-seed", Mischief::Recipe(|recipe| recipe.seed += 1)),
    ("mask-too-few", Mischief::Recipe(|recipe| _ = recipe.masked.pop())),
    ("mask-outside", Mischief::Recipe(|recipe| recipe.masked[0].bit = u16::MAX)),
];

pub struct BadIcrc {
    sound: RoceIcrc<true>,
    plan: Plan<Mischief>,
}

impl Icrc for BadIcrc {
    fn start(boot: &Boot) -> Result<(Self, Description), String> {
        let plan = Plan::new(boot, MISCHIEF)?;
        let (sound, mut description) = RoceIcrc::start(&without_parameters(boot))?;
        match (plan.mischief, &mut description.recipe) {
            (Some(Mischief::Recipe(spoil)), Some(recipe)) => spoil(recipe),
            (_, recipe) => *recipe = None,
        }
        Ok((Self { sound, plan }, description))
    }

    fn checksum(&mut self, packet: &mut [u8]) -> u32 {
        self.plan.dawdle();
        let sum = self.sound.checksum(packet);
        match self.plan.mischief.take() {
            Some(Mischief::Checksum(spoil)) => spoil(sum),
            _ => sum,
        }
    }
}

wasmnic_plugin::export_icrc!(BadIcrc);
