//! The connection manager's messages, as byte, bit and width.

use crate::Layout;

/// The management class of these messages.
pub const CLASS: u8 = 0x07;

/// Each message with its attribute id.
pub const MESSAGES: [(u16, Layout); 11] = [
    (0x10, req::LAYOUT),
    (0x11, mra::LAYOUT),
    (0x12, rej::LAYOUT),
    (0x13, rep::LAYOUT),
    (0x14, rtu::LAYOUT),
    (0x15, dreq::LAYOUT),
    (0x16, drep::LAYOUT),
    (0x17, sidr_req::LAYOUT),
    (0x18, sidr_rep::LAYOUT),
    (0x19, lap::LAYOUT),
    (0x1a, apr::LAYOUT),
];

crate::layout! {
    /// The header of every management datagram.
    pub mod mad[24] {
        BASE_VERSION: u8 = (0, 0, 8),
        CLASS: u8 = (1, 0, 8),
        CLASS_VERSION: u8 = (2, 0, 8),
        METHOD: u8 = (3, 0, 8),
        STATUS: u16 = (4, 0, 16),
        TRANSACTION_ID: u64 = (8, 0, 64),
        ATTRIBUTE_ID: u16 = (16, 0, 16),
        ATTRIBUTE_MODIFIER: u32 = (20, 0, 32),
    }

    /// Request for communication.
    pub mod req[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        SERVICE_ID: u64 = (8, 0, 64),
        LOCAL_CA_GUID: u64 = (16, 0, 64),
        LOCAL_Q_KEY: u32 = (28, 0, 32),
        LOCAL_QPN: u32 = (32, 0, 24),
        RESPONDER_RESOURCES: u8 = (35, 0, 8),
        LOCAL_EECN: u32 = (36, 0, 24),
        INITIATOR_DEPTH: u8 = (39, 0, 8),
        REMOTE_EECN: u32 = (40, 0, 24),
        REMOTE_CM_RESPONSE_TIMEOUT: u8 = (43, 0, 5),
        TRANSPORT_SERVICE_TYPE: u8 = (43, 5, 2),
        END_TO_END_FLOW_CONTROL: bool = (43, 7, 1),
        STARTING_PSN: u32 = (44, 0, 24),
        LOCAL_CM_RESPONSE_TIMEOUT: u8 = (47, 0, 5),
        RETRY_COUNT: u8 = (47, 5, 3),
        PARTITION_KEY: u16 = (48, 0, 16),
        PATH_MTU: u8 = (50, 0, 4),
        RDC_EXISTS: bool = (50, 4, 1),
        RNR_RETRY_COUNT: u8 = (50, 5, 3),
        MAX_CM_RETRIES: u8 = (51, 0, 4),
        SRQ: bool = (51, 4, 1),
        EXTENDED_TRANSPORT_TYPE: u8 = (51, 5, 3),
        PRIMARY_LOCAL_LID: u16 = (52, 0, 16),
        PRIMARY_REMOTE_LID: u16 = (54, 0, 16),
        PRIMARY_LOCAL_GID: bytes = (56, 0, 128),
        PRIMARY_REMOTE_GID: bytes = (72, 0, 128),
        PRIMARY_FLOW_LABEL: u32 = (88, 0, 20),
        PRIMARY_PACKET_RATE: u8 = (91, 2, 6),
        PRIMARY_TRAFFIC_CLASS: u8 = (92, 0, 8),
        PRIMARY_HOP_LIMIT: u8 = (93, 0, 8),
        PRIMARY_SL: u8 = (94, 0, 4),
        PRIMARY_SUBNET_LOCAL: bool = (94, 4, 1),
        PRIMARY_LOCAL_ACK_TIMEOUT: u8 = (95, 0, 5),
        ALTERNATE_LOCAL_LID: u16 = (96, 0, 16),
        ALTERNATE_REMOTE_LID: u16 = (98, 0, 16),
        ALTERNATE_LOCAL_GID: bytes = (100, 0, 128),
        ALTERNATE_REMOTE_GID: bytes = (116, 0, 128),
        ALTERNATE_FLOW_LABEL: u32 = (132, 0, 20),
        ALTERNATE_PACKET_RATE: u8 = (135, 2, 6),
        ALTERNATE_TRAFFIC_CLASS: u8 = (136, 0, 8),
        ALTERNATE_HOP_LIMIT: u8 = (137, 0, 8),
        ALTERNATE_SL: u8 = (138, 0, 4),
        ALTERNATE_SUBNET_LOCAL: bool = (138, 4, 1),
        ALTERNATE_LOCAL_ACK_TIMEOUT: u8 = (139, 0, 5),
        PRIVATE_DATA: bytes = (140, 0, 736),
    }

    /// Message receipt acknowledgement.
    pub mod mra[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        MESSAGE_MRAED: u8 = (8, 0, 2),
        SERVICE_TIMEOUT: u8 = (9, 0, 5),
        PRIVATE_DATA: bytes = (10, 0, 1776),
    }

    /// Reject.
    pub mod rej[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        MESSAGE_REJECTED: u8 = (8, 0, 2),
        REJECT_INFO_LENGTH: u8 = (9, 0, 7),
        REASON: u16 = (10, 0, 16),
        ADDITIONAL_INFO: bytes = (12, 0, 576),
        PRIVATE_DATA: bytes = (84, 0, 1184),
    }

    /// Reply to a request for communication.
    pub mod rep[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        LOCAL_Q_KEY: u32 = (8, 0, 32),
        LOCAL_QPN: u32 = (12, 0, 24),
        LOCAL_EECN: u32 = (16, 0, 24),
        STARTING_PSN: u32 = (20, 0, 24),
        RESPONDER_RESOURCES: u8 = (24, 0, 8),
        INITIATOR_DEPTH: u8 = (25, 0, 8),
        TARGET_ACK_DELAY: u8 = (26, 0, 5),
        FAILOVER_ACCEPTED: u8 = (26, 5, 2),
        END_TO_END_FLOW_CONTROL: bool = (26, 7, 1),
        RNR_RETRY_COUNT: u8 = (27, 0, 3),
        SRQ: bool = (27, 3, 1),
        LOCAL_CA_GUID: u64 = (28, 0, 64),
        PRIVATE_DATA: bytes = (36, 0, 1568),
    }

    /// Ready to use.
    pub mod rtu[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        PRIVATE_DATA: bytes = (8, 0, 1792),
    }

    /// Disconnection request.
    pub mod dreq[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        REMOTE_QPN: u32 = (8, 0, 24),
        PRIVATE_DATA: bytes = (12, 0, 1760),
    }

    /// Disconnection reply.
    pub mod drep[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        PRIVATE_DATA: bytes = (8, 0, 1792),
    }

    /// Service ID resolution request.
    pub mod sidr_req[232] {
        REQUEST_ID: u32 = (0, 0, 32),
        PARTITION_KEY: u16 = (4, 0, 16),
        SERVICE_ID: u64 = (8, 0, 64),
        PRIVATE_DATA: bytes = (16, 0, 1728),
    }

    /// Service ID resolution reply.
    pub mod sidr_rep[232] {
        REQUEST_ID: u32 = (0, 0, 32),
        STATUS: u8 = (4, 0, 8),
        ADDITIONAL_INFO_LENGTH: u8 = (5, 0, 8),
        QPN: u32 = (8, 0, 24),
        SERVICE_ID: u64 = (12, 0, 64),
        Q_KEY: u32 = (20, 0, 32),
        ADDITIONAL_INFO: bytes = (24, 0, 576),
        PRIVATE_DATA: bytes = (96, 0, 1088),
    }

    /// Load alternate path.
    pub mod lap[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        REMOTE_QPN: u32 = (12, 0, 24),
        REMOTE_CM_RESPONSE_TIMEOUT: u8 = (15, 0, 5),
        ALTERNATE_LOCAL_LID: u16 = (20, 0, 16),
        ALTERNATE_REMOTE_LID: u16 = (22, 0, 16),
        ALTERNATE_LOCAL_GID: bytes = (24, 0, 128),
        ALTERNATE_REMOTE_GID: bytes = (40, 0, 128),
        ALTERNATE_FLOW_LABEL: u32 = (56, 0, 20),
        ALTERNATE_TRAFFIC_CLASS: u8 = (59, 0, 8),
        ALTERNATE_HOP_LIMIT: u8 = (60, 0, 8),
        ALTERNATE_PACKET_RATE: u8 = (61, 2, 6),
        ALTERNATE_SL: u8 = (62, 0, 4),
        ALTERNATE_SUBNET_LOCAL: bool = (62, 4, 1),
        ALTERNATE_LOCAL_ACK_TIMEOUT: u8 = (63, 0, 5),
        PRIVATE_DATA: bytes = (64, 0, 1344),
    }

    /// Alternate path response.
    pub mod apr[232] {
        LOCAL_COMM_ID: u32 = (0, 0, 32),
        REMOTE_COMM_ID: u32 = (4, 0, 32),
        ADDITIONAL_INFO_LENGTH: u8 = (8, 0, 8),
        STATUS: u8 = (9, 0, 8),
        ADDITIONAL_INFO: bytes = (12, 0, 576),
        PRIVATE_DATA: bytes = (84, 0, 1184),
    }
}
