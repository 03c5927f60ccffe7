//! Memory keys.

use mlx5_layout::{create_mkey_in, mkc, wqe_data_seg};

use crate::command::Refused;
use crate::driver::Driver;
use crate::opcode::CREATE_MKEY;
use crate::ram::page_list;

const KEY_BYTE: u8 = 0x5a;

/// Bytes that a work entry can name.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub key: u32,
    pub address: u64,
    pub length: u32,
}

impl Piece {
    /// As work entries and indirect keys name it.
    #[inline]
    pub fn segment(self) -> [u8; wqe_data_seg::SIZE] {
        let mut segment = [0; wqe_data_seg::SIZE];
        wqe_data_seg::BYTE_COUNT.set(&mut segment, self.length);
        wqe_data_seg::LKEY.set(&mut segment, self.key);
        wqe_data_seg::ADDR.set(&mut segment, self.address);
        segment
    }
}

/// Registered memory, whose addresses are also its bus addresses.
pub struct Region {
    driver: Driver,
    pub key: u32,
    pub address: u64,
}

impl Region {
    #[inline]
    pub fn piece(&self, offset: usize, length: usize) -> Piece {
        Piece { key: self.key, address: self.address + offset as u64, length: length as u32 }
    }

    pub fn write(&self, offset: usize, data: &[u8]) {
        self.driver.ram().write(self.address + offset as u64, data);
    }

    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        self.driver.ram().read_vec(self.address + offset as u64, length)
    }
}

impl Driver {
    /// New memory in pages of 4 KiB, with every right.
    pub fn register(&self, size: usize) -> Region {
        let (address, size) = (self.ram().allocate(size as u64), size as u64);
        let key = self.create_key(&self.key_context(address, size, 12), &page_list(address, size));
        Region { driver: self.clone(), key: key.unwrap(), address }
    }

    /// The context of a key with a page list and every right.
    pub fn key_context(&self, start: u64, length: u64, log_page_size: u8) -> [u8; mkc::SIZE] {
        let mut context = [0; mkc::SIZE];
        mkc::ACCESS_MODE_1_0.set(&mut context, 1);
        mkc::UMR_EN.set(&mut context, true);
        mkc::A.set(&mut context, true);
        mkc::RW.set(&mut context, true);
        mkc::RR.set(&mut context, true);
        mkc::LW.set(&mut context, true);
        mkc::LR.set(&mut context, true);
        mkc::QPN.set(&mut context, 0xff_ffff);
        mkc::MKEY_7_0.set(&mut context, KEY_BYTE);
        mkc::PD.set(&mut context, self.pd());
        mkc::START_ADDR.set(&mut context, start);
        mkc::LEN.set(&mut context, length);
        mkc::LOG_PAGE_SIZE.set(&mut context, log_page_size);
        context
    }

    pub fn create_key(&self, context: &[u8; mkc::SIZE], list: &[u8]) -> Result<u32, Refused> {
        let octowords = list.len().div_ceil(16);
        let mut input = [&[0; create_mkey_in::SIZE][..], list].concat();
        input.resize(create_mkey_in::SIZE + 16 * octowords, 0);
        create_mkey_in::TRANSLATIONS_OCTWORD_ACTUAL_SIZE.set(&mut input, octowords as u32);
        let stored = create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of_mut(&mut input);
        *stored = *context;
        mkc::TRANSLATIONS_OCTWORD_SIZE.set(stored, octowords.max(4) as u32);
        let index = self.try_create(CREATE_MKEY, &input)?;
        Ok(index << 8 | u32::from(mkc::MKEY_7_0.get(context)))
    }
}
