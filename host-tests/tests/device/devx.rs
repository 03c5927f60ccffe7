//! A user context can name neither another's objects nor memory outside its umems.

use mlx5_driver::layout::*;
use mlx5_driver::opcode::*;
use mlx5_driver::{Driver, Network, Refused};

const CREATE_UCTX: u16 = 0xa04;
const CREATE_UMEM: u16 = 0xa08;
const DESTROY_UMEM: u16 = 0xa0a;
const BAD_PARAMETER: Refused = Refused(3);
const BAD_RESOURCE: Refused = Refused(5);
const BUSY: Refused = Refused(6);

struct Context {
    driver: Driver,
    uid: u16,
    pd: u32,
    umem: u32,
}

impl Context {
    fn new(driver: &Driver) -> Self {
        let uid = create_uctx_out::UID.get(&driver.try_command(CREATE_UCTX, &[0; 16], 16).unwrap());
        let mut context = Self { driver: driver.clone(), uid, pd: 0, umem: 0 };
        context.pd = context.run(ALLOC_PD, vec![0; 16]).unwrap();
        let mut input = vec![0; create_umem_in::SIZE];
        umem::NUM_OF_MTT.set(create_umem_in::UMEM.of_mut(&mut input), 1);
        input.extend((driver.ram().allocate(4096) | 3).to_be_bytes());
        context.umem = context.run(CREATE_UMEM, input).unwrap();
        context
    }

    fn run(&self, opcode: u16, mut input: Vec<u8>) -> Result<u32, Refused> {
        command_in::UID.set(&mut input, self.uid);
        self.driver.try_create(opcode, &input)
    }

    fn destroy(&self, opcode: u16, number: u32) -> Result<u32, Refused> {
        let mut input = vec![0; object::SIZE];
        object::NUMBER.set(&mut input, number);
        self.run(opcode, input)
    }

    /// As the kernel passes a raw command on.
    fn key(&self, pd: u32, umem: u32, length: u64, mode: u8) -> Result<u32, Refused> {
        let mut input = vec![0; create_mkey_in::SIZE];
        create_mkey_in::MKEY_UMEM_VALID.set(&mut input, true);
        create_mkey_in::MKEY_UMEM_ID.set(&mut input, umem);
        let context = create_mkey_in::MEMORY_KEY_MKEY_ENTRY.of_mut(&mut input);
        // The umem says where in its page the key starts, and the address does not.
        *context = self.driver.key_context(0x1234, length, 12);
        mkc::UMR_EN.set(context, false);
        mkc::ACCESS_MODE_1_0.set(context, mode);
        mkc::PD.set(context, pd);
        self.run(CREATE_MKEY, input)
    }
}

#[test]
fn a_context_keeps_to_its_own() {
    let driver = Network::new().add_nic(0);
    let (own, other) = (Context::new(&driver), Context::new(&driver));
    assert_eq!(own.key(other.pd, own.umem, 4096, 1), Err(BAD_RESOURCE));
    assert_eq!(own.key(driver.pd(), own.umem, 4096, 1), Err(BAD_RESOURCE));
    assert_eq!(own.key(own.pd, other.umem, 4096, 1), Err(BAD_RESOURCE));
    assert_eq!(own.key(own.pd, own.umem, 4096, 0), Err(BAD_PARAMETER));
    assert!(own.key(own.pd, own.umem, 4097, 1).is_err());
    assert_eq!(own.destroy(DEALLOC_PD, other.pd), Err(BAD_RESOURCE));

    let key = own.key(own.pd, own.umem, 4096, 1).unwrap();
    assert_eq!(other.destroy(DESTROY_MKEY, key), Err(BAD_RESOURCE));
    assert_eq!(own.destroy(DESTROY_UMEM, own.umem), Err(BUSY));
    own.destroy(DESTROY_MKEY, key).unwrap();
    own.destroy(DESTROY_UMEM, own.umem).unwrap();
}

/// Linux 5.10 allocates a context's UARs as its own.
#[test]
fn a_cq_may_use_the_kernels_uar_but_not_another_contexts() {
    let driver = Network::new().add_nic(0);
    let (own, other) = (Context::new(&driver), Context::new(&driver));
    let cq = |uar| {
        let mut input = vec![0; create_cq_in::SIZE + 8];
        let context = create_cq_in::CQ_CONTEXT.of_mut(&mut input);
        cqc::UAR_PAGE.set(context, uar);
        cqc::C_EQN_OR_APU_ELEMENT.set(context, 1);
        own.run(CREATE_CQ, input)
    };
    assert!(cq(driver.allocate(ALLOC_UAR)).is_ok());
    assert_eq!(cq(other.run(ALLOC_UAR, vec![0; 16]).unwrap()), Err(BAD_RESOURCE));
}
