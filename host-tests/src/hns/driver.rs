//! The probe, and the two ways to give a command.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use hns_layout::ethernet_opcode::*;
use hns_layout::mailbox_opcode::*;
use hns_layout::roce_opcode::*;
use hns_layout::*;
use wasmnic::{NicId, NicSpec, PluginKind, PluginSpec};

use crate::function::{Bus, Function};
use crate::network::Network;
use crate::ram::{PAGE, Ram};

/// Of one command descriptor.
pub type Data = [u8; 24];

/// Enough pages for a table of two levels.
pub const REGION_SIZE: u64 = 600 * PAGE;

const BAR: u8 = 2;
const DOORBELL_BAR: u8 = 4;
const COMMAND_RING: u64 = 0x7000;
const COMMANDS: u32 = 16;
const LOG_CQ_SIZE: u8 = 6;
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Hns {
    bus: Bus,
    pub ram: Ram,
    /// The last byte of its addresses.
    pub host: u8,
    /// Registered under `KEY`, at its own address.
    pub region: u64,
    commands: u64,
    producer: Cell<u32>,
    mailbox: u64,
    cq: u64,
    /// It follows the ring.
    cq_record: u64,
    polled: Cell<u32>,
}

impl Hns {
    pub const KEY: u32 = 0x100;
    pub const CQ: u32 = 1;

    pub fn spec(host: u8) -> NicSpec {
        let device = PluginSpec::builtin(PluginKind::Device, "hns").unwrap();
        NicSpec::with_device(&format!("nic{host}"), [2, 0, 0, 0, 0, host], device).unwrap()
    }

    pub fn add(network: &Network, spec: NicSpec) -> Self {
        let host = spec.mac[5];
        let nic = network.install(spec);
        Self::probe(network, nic, host)
    }

    pub fn probe(network: &Network, nic: NicId, host: u8) -> Self {
        Self::started(Function::in_engine(network, nic), host)
    }

    /// For a NIC of a `wasmnic serve`.
    pub fn connect(socket: &Path, host: u8) -> Self {
        Self::started(Function::at_socket(socket), host)
    }

    /// Brings the port up, and makes a GID, the EQs, a CQ and a key.
    fn started(Function { bus, ram }: Function, host: u8) -> Self {
        let [commands, mailbox, cq, cq_record] = [(); _].map(|()| ram.allocate(PAGE));
        let (region, (producer, polled)) = (ram.allocate(REGION_SIZE), Default::default());
        let hns =
            Self { bus, ram, host, region, commands, producer, mailbox, cq, cq_record, polled };
        hns.write(COMMAND_RING, commands as u32);
        hns.write(COMMAND_RING + 8, COMMANDS / 8);

        hns.set(CLEAR_HW_RESOURCE, |_| {});
        hns.set(CONFIG_MAX_FRM_SIZE, |it| config_max_frm_size_cmd::MAX_FRM_SIZE.set(it, 9728));
        hns.set(CONFIG_MAC_MODE, |it| {
            config_mac_mode_cmd::TX_EN.set(it, true);
            config_mac_mode_cmd::RX_EN.set(it, true);
        });
        let mut gid = [Data::default(); 2];
        *gmv_tb_a::VF_SGID.of_mut(&mut gid[0]) = hns.gid();
        gmv_tb_a::VF_SGID_TYPE.set(&mut gid[0], 1);
        *gmv_tb_b::SMAC.of_mut(&mut gid[1]) = hns.mac();
        hns.command(CFG_GMV_TBL, false, &gid).unwrap();
        hns.mail(CREATE_CEQC, 0, &hns.eq_context()).unwrap();
        hns.mail(CREATE_AEQC, 4, &hns.eq_context()).unwrap();
        hns.mail(CREATE_CQC, Self::CQ, &hns.cq_context()).unwrap();
        hns.mail(CREATE_MPT, Self::KEY >> 8, &hns.key_context(Self::KEY)).unwrap();
        hns
    }

    /// Only a NIC of this process has this, and the next.
    pub fn network(&self) -> &Network {
        self.bus.place_in_engine().0
    }

    pub fn nic(&self) -> NicId {
        self.bus.place_in_engine().1
    }

    pub fn reset(&self) {
        self.bus.reset();
    }

    pub fn mac(&self) -> [u8; 6] {
        [2, 0, 0, 0, 0, self.host]
    }

    pub fn gid(&self) -> [u8; 16] {
        [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, 0, 0, self.host]
    }

    pub fn read(&self, register: u64) -> u32 {
        u32::from_le_bytes(self.bus.read(BAR, register))
    }

    pub fn write(&self, register: u64, value: u32) {
        self.write_bytes(register, &value.to_le_bytes());
    }

    pub fn write_bytes(&self, register: u64, data: &[u8]) {
        self.bus.write(BAR, register, data);
    }

    pub fn write_doorbell_page(&self, qp: u32, data: &[u8]) {
        self.bus.write(DOORBELL_BAR, u64::from(qp) << 16, data);
    }

    /// Gives the answer, or the status. That of a command which has not run is `u16::MAX`.
    pub fn command(&self, opcode: u16, is_read: bool, parts: &[Data]) -> Result<Vec<Data>, u16> {
        let addresses = Vec::from_iter(parts.iter().enumerate().map(|(position, data)| {
            let mut descriptor = [0; cmq_desc::SIZE];
            cmq_desc::OPCODE.set(&mut descriptor, opcode);
            cmq_desc::WR.set(&mut descriptor, is_read);
            cmq_desc::NEXT.set(&mut descriptor, position + 1 < parts.len());
            cmq_desc::RETVAL.set(&mut descriptor, u16::MAX);
            *cmq_desc::DATA.of_mut(&mut descriptor) = *data;
            let index = self.producer.replace((self.producer.get() + 1) % COMMANDS);
            let address = self.commands + u64::from(index) * cmq_desc::SIZE as u64;
            self.ram.write(address, &descriptor);
            address
        }));
        self.write(COMMAND_RING + 0x10, self.producer.get());
        self.bus.flush();
        let answers = addresses.into_iter().map(|it| self.ram.read::<{ cmq_desc::SIZE }>(it));
        let data = |answer: [u8; _]| match cmq_desc::RETVAL.get(&answer) {
            0 => Ok(*cmq_desc::DATA.of(&answer)),
            status => Err(status),
        };
        answers.map(data).collect()
    }

    #[track_caller]
    pub fn set(&self, opcode: u16, fill: impl FnOnce(&mut Data)) {
        let mut data = Data::default();
        fill(&mut data);
        self.command(opcode, false, &[data]).unwrap();
    }

    /// Gives what the mailbox holds afterwards, if the command succeeds.
    pub fn mail(&self, opcode: u16, object: u32, input: &[u8]) -> Option<[u8; qpc::SIZE]> {
        self.ram.write(self.mailbox, input);
        let mut data = Data::default();
        post_mbox::IN_PARAM.set(&mut data, self.mailbox);
        post_mbox::OUT_PARAM.set(&mut data, self.mailbox);
        post_mbox::CMD.set(&mut data, opcode as u8);
        post_mbox::TAG.set(&mut data, object);
        self.command(POST_MB, false, &[data]).ok()?;
        let status = || {
            let answer = self.command(QUERY_MB_ST, true, &[Data::default()]);
            let data = answer.map_or(Data::default(), |parts| parts[0]);
            (!mbox_status::HW_RUN.get(&data)).then(|| mbox_status::COMPLETE.get(&data))
        };
        let status = self.bus.poll(PATIENCE, status)?;
        (status == 1).then(|| self.ram.read(self.mailbox))
    }

    /// Writes a table of these addresses, and gives its own.
    pub fn table(&self, addresses: impl Iterator<Item = u64>) -> u64 {
        let entries = Vec::from_iter(addresses.flat_map(u64::to_le_bytes));
        let table = self.ram.allocate(entries.len() as u64);
        self.ram.write(table, &entries);
        table
    }

    pub fn eq_context(&self) -> [u8; eqc::SIZE] {
        let mut context = [0; eqc::SIZE];
        eqc::EQE_BA.set(&mut context, self.ram.allocate(PAGE) >> 3);
        eqc::SHIFT.set(&mut context, 6);
        eqc::ARM_ST.set(&mut context, 3);
        eqc::EQE_SIZE.set(&mut context, 1);
        context
    }

    pub fn cq_context(&self) -> [u8; cqc::SIZE] {
        let mut context = [0; cqc::SIZE];
        cqc::CQE_BA.set(&mut context, self.table([self.cq].into_iter()) >> 3);
        cqc::CQE_HOP_NUM.set(&mut context, 1);
        cqc::SHIFT.set(&mut context, LOG_CQ_SIZE);
        cqc::CQE_SIZE.set(&mut context, 1);
        cqc::DB_RECORD_EN.set(&mut context, true);
        cqc::CQE_DB_RECORD_ADDR.set(&mut context, self.cq_record >> 1);
        context
    }

    /// Over the region.
    pub fn key_context(&self, key: u32) -> [u8; mpt::SIZE] {
        let pages = Vec::from_iter((self.region..self.region + REGION_SIZE).step_by(PAGE as usize));
        let leaves = pages.chunks(PAGE as usize / 8).map(|pages| self.table(pages.iter().copied()));
        let mut context = [0; mpt::SIZE];
        mpt::ST.set(&mut context, 1);
        mpt::LKEY.set(&mut context, key);
        mpt::VA.set(&mut context, self.region);
        mpt::LEN.set(&mut context, REGION_SIZE);
        mpt::PBL_SIZE.set(&mut context, pages.len() as u32);
        mpt::PBL_HOP_NUM.set(&mut context, 2);
        mpt::PBL_BA.set(&mut context, self.table(leaves) >> 3);
        mpt::LW_EN.set(&mut context, true);
        mpt::RR_EN.set(&mut context, true);
        mpt::RW_EN.set(&mut context, true);
        mpt::ATOMIC_EN.set(&mut context, true);
        context
    }

    pub fn poll(&self) -> Option<[u8; cqe::SIZE]> {
        let (index, entries) = (self.polled.get(), 1 << LOG_CQ_SIZE);
        let entry = self.ram.read(self.cq + u64::from(index % entries) * cqe::SIZE as u64);
        (cqe::OWNER.get(&entry) == (index & entries == 0)).then(|| {
            self.polled.set(index + 1);
            self.ram.write(self.cq_record, &(index + 1).to_le_bytes());
            entry
        })
    }

    #[track_caller]
    pub fn wait(&self) -> [u8; cqe::SIZE] {
        self.wait_for(PATIENCE)
    }

    #[track_caller]
    pub fn wait_for(&self, patience: Duration) -> [u8; cqe::SIZE] {
        self.bus.poll(patience, || self.poll()).expect("a completion comes")
    }
}
