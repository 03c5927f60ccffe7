//! The pages that the device borrows.

use mlx5_layout::{command_in, manage_pages_in, manage_pages_out, query_pages_out};

use crate::command::Refused;
use crate::driver::Driver;
use crate::opcode::{MANAGE_PAGES, QUERY_PAGES};
use crate::ram::{PAGE, page_list};

impl Driver {
    pub fn give_startup_pages(&self, for_boot: bool) {
        let mut input = [0; command_in::SIZE];
        command_in::OP_MOD.set(&mut input, if for_boot { 1 } else { 2 });
        let output = self.try_command(QUERY_PAGES, &input, query_pages_out::SIZE).unwrap();
        self.serve_page_request(query_pages_out::NUM_PAGES.get(&output).cast_signed());
    }

    pub(crate) fn serve_page_request(&self, count: i32) {
        if let Ok(count) = u64::try_from(count) {
            let list = page_list(self.ram().allocate(count * PAGE), count * PAGE);
            self.give_pages(&list).unwrap();
        } else {
            self.take_pages(count.unsigned_abs());
        }
    }

    pub fn give_pages(&self, list: &[u8]) -> Result<(), Refused> {
        let mut input = [&[0; manage_pages_in::SIZE][..], list].concat();
        command_in::OP_MOD.set(&mut input, 1);
        manage_pages_in::INPUT_NUM_ENTRIES.set(&mut input, list.len() as u32 / 8);
        self.try_command(MANAGE_PAGES, &input, manage_pages_out::SIZE).map(drop)
    }

    pub fn take_pages(&self, most: u32) -> Vec<u64> {
        let mut input = [0; manage_pages_in::SIZE];
        command_in::OP_MOD.set(&mut input, 2);
        manage_pages_in::INPUT_NUM_ENTRIES.set(&mut input, most);
        let size = manage_pages_out::SIZE + 8 * most as usize;
        let output = self.try_command(MANAGE_PAGES, &input, size).unwrap();
        let (listed, _) = manage_pages_out::PAS.onwards(&output).as_chunks();
        let count = manage_pages_out::OUTPUT_NUM_ENTRIES.get(&output) as usize;
        listed[..count].iter().copied().map(u64::from_be_bytes).collect()
    }
}
