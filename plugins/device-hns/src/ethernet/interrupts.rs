//! The rings' vectors. Each masks itself when it is raised, until the driver has polled.

use crate::base::vectors::{self, Due};

#[derive(Clone, Copy, Default)]
struct Vector {
    is_unmasked: bool,
    is_pending: bool,
}

#[derive(Default)]
pub struct Interrupts {
    vectors: [Vector; vectors::ETHERNET as usize],
    pub due: Due,
}

impl Interrupts {
    pub fn is_for_rings(vector: u16) -> bool {
        (1..vectors::ETHERNET).contains(&vector)
    }

    pub fn is_unmasked(&self, vector: u16) -> bool {
        self.vectors[usize::from(vector)].is_unmasked
    }

    pub fn unmask(&mut self, vector: u16, is_unmasked: bool) {
        self.vectors[usize::from(vector)].is_unmasked = is_unmasked;
        self.fire(vector);
    }

    /// For a ring's vector, if it has one.
    pub fn raise(&mut self, vector: Option<u16>) {
        if let Some(vector) = vector {
            self.vectors[usize::from(vector)].is_pending = true;
        }
    }

    /// Ends a batch of completions.
    pub fn fire_all(&mut self) {
        (1..vectors::ETHERNET).for_each(|vector| self.fire(vector));
    }

    fn fire(&mut self, number: u16) {
        let vector = &mut self.vectors[usize::from(number)];
        if vector.is_unmasked && vector.is_pending {
            *vector = Vector::default();
            self.due.add(number);
        }
    }
}
