//! A queue pair's requests. Each peer has its own line and window, so a silent one delays no other.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use wasmnic_plugin::types::{IpAddress, Message, Qpn, Recipient, WriteMessage};

use crate::base::span::Extent;

#[derive(Clone, Copy)]
pub struct Request {
    pub id: u32,
    pub address: IpAddress,
    pub recipient: Recipient,
    pub message: Message,
    pub length: u32,
    pub solicited: bool,
}

impl Request {
    fn peer(&self) -> PeerName {
        (self.address, self.recipient.qp)
    }

    /// An immediate says that all of the write is there, so its piece goes after all others.
    fn holds_back(&self, piece: Extent) -> bool {
        piece.end() == self.length
            && matches!(self.message, Message::Write(WriteMessage { immediate: Some(_), .. }))
    }
}

struct Progress {
    request: Request,
    /// The piece that starts next, unless all have.
    next: Option<Extent>,
    pieces_in_flight: u32,
}

type PeerName = (IpAddress, Qpn);

#[derive(Default)]
struct Peer {
    /// Requests whose next piece can start. Some may have failed since.
    line: VecDeque<u32>,
    bytes_in_flight: u32,
}

pub struct Backlog {
    window: u32,
    requests: FxHashMap<u32, Progress>,
    /// Only those that have work.
    peers: FxHashMap<PeerName, Peer>,
}

impl Backlog {
    pub fn new(window: u32) -> Self {
        Self { window, requests: FxHashMap::default(), peers: FxHashMap::default() }
    }

    pub fn add(&mut self, request: Request, mtu: u32) {
        let next = Extent::new(0, request.length, mtu);
        self.requests.insert(request.id, Progress { request, next, pieces_in_flight: 0 });
        self.peers.entry(request.peer()).or_default().line.push_back(request.id);
    }

    /// Starts up to `room` pieces, as the windows allow.
    pub fn start(&mut self, mut room: usize, mut launch: impl FnMut(Request, Extent)) {
        self.peers.retain(|_, peer| {
            while room > 0
                && peer.bytes_in_flight < self.window
                && let Some(id) = peer.line.pop_front()
            {
                let Some(progress) = self.requests.get_mut(&id) else { continue };
                let (request, Some(piece)) = (progress.request, progress.next) else { continue };
                progress.next = Extent::new(piece.end(), request.length, piece.mtu)
                    .filter(|_| piece.end() < request.length);
                if progress.next.is_some_and(|next| !request.holds_back(next)) {
                    peer.line.push_front(id);
                }
                progress.pieces_in_flight += 1;
                peer.bytes_in_flight += piece.length;
                room -= 1;
                launch(request, piece);
            }
            peer.bytes_in_flight > 0 || !peer.line.is_empty()
        });
    }

    /// A piece is over. Returns whether that was all of a request that has not failed.
    pub fn end_piece(&mut self, request: &Request, piece: Extent) -> bool {
        let peer = self.peers.entry(request.peer()).or_default();
        peer.bytes_in_flight -= piece.length;
        let Some(progress) = self.requests.get_mut(&request.id) else { return false };
        progress.pieces_in_flight -= 1;
        match progress.next {
            _ if progress.pieces_in_flight > 0 => {}
            None => return self.requests.remove(&request.id).is_some(),
            Some(next) if request.holds_back(next) => peer.line.push_front(request.id),
            Some(_) => {}
        }
        false
    }

    /// No more of it will start.
    pub fn fail(&mut self, request: u32) {
        self.requests.remove(&request);
    }
}
