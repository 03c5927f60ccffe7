//! The control socket's clients, with a thread for each and a bound on what they cost together.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use log::warn;
use parking_lot::Mutex;
use wasmnic::{LogLimit, Record};

use super::control::Control;
use super::request::{Reply, Request};

const MAX_REQUEST_BYTES: u64 = 1 << 20;
const MAX_CLIENTS: usize = 64;
/// Each client may take its time over a reply up to this size.
const SMALL_REPLY_BYTES: usize = 256 << 10;
/// For all larger replies. Past it, the client that has been reading longest is dropped.
const UNREAD_BYTES: usize = 48 << 20;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_secs(1);
/// A client that is turned away would otherwise fail in sending, and never read why.
const TIME_TO_ASK: Duration = Duration::from_millis(100);

struct Clients {
    control: Arc<Control>,
    /// A listing takes many times the memory of its reply, and the allocator keeps that for each
    /// thread. So one thread makes them all.
    lister: Sender<(Request, Sender<Vec<u8>>)>,
    /// The large replies that are being written, oldest first, with their sizes.
    unread: Mutex<VecDeque<(Arc<UnixStream>, usize)>>,
}

pub fn serve(control: Arc<Control>, listener: UnixListener) -> Result<()> {
    let (lister, orders) = mpsc::channel();
    let clients = Arc::new(Clients { control: control.clone(), lister, unread: Mutex::default() });
    thread::Builder::new().name("listings".into()).spawn(move || {
        orders
            .iter()
            .for_each(|(request, client)| _ = client.send(encode(control.answer(request))));
    })?;
    let accept_forever = move || {
        let mut log_limit = LogLimit::default();
        for stream in listener.incoming() {
            let Ok(stream) = stream.inspect_err(|error| warn!("control socket: {error}")) else {
                thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
                continue;
            };
            let stream = Arc::new(stream);
            if let Err(error) = clients.admit(stream.clone()) {
                if log_limit.allow() {
                    warn!("turned a control client away: {error}");
                }
                _ = turn_away(&stream, error);
            }
        }
    };
    thread::Builder::new().name("control".into()).spawn(accept_forever)?;
    Ok(())
}

fn turn_away(mut stream: &UnixStream, cause: anyhow::Error) -> Result<usize> {
    stream.write_all(&encode(Err(cause)))?;
    stream.set_read_timeout(Some(TIME_TO_ASK))?;
    Ok(stream.read(&mut [0; 4096])?)
}

fn encode(answer: Result<Vec<Record>>) -> Vec<u8> {
    let reply = answer.map_or_else(|error| Reply::Error(format!("{error:#}")), Reply::Ok);
    let mut line = serde_json::to_vec(&reply).expect("records are maps");
    line.push(b'\n');
    line.shrink_to_fit();
    line
}

impl Clients {
    fn admit(self: &Arc<Self>, stream: Arc<UnixStream>) -> Result<()> {
        let connected = Arc::strong_count(self) - 1;
        ensure!(connected < MAX_CLIENTS, "over the limit of {MAX_CLIENTS} control clients");
        let clients = self.clone();
        thread::Builder::new().spawn(move || clients.converse(&stream))?;
        Ok(())
    }

    fn converse(&self, stream: &Arc<UnixStream>) -> Result<()> {
        let mut reader = BufReader::new(&**stream);
        loop {
            let mut line = Vec::new();
            let length = reader.by_ref().take(MAX_REQUEST_BYTES).read_until(b'\n', &mut line)?;
            if length == 0 {
                return Ok(());
            }
            let is_whole = (length as u64) < MAX_REQUEST_BYTES;
            let request = match is_whole {
                true => serde_json::from_slice(&line).context("the request is not understood"),
                false => Err(anyhow!("the request is over the limit of 1 MiB")),
            };
            let reply = match request {
                Ok(listing @ (Request::Objects { .. } | Request::Reports)) => {
                    let (here, reply) = mpsc::channel();
                    self.lister.send((listing, here))?;
                    reply.recv()?
                }
                other => encode(other.and_then(|request| self.control.answer(request))),
            };
            self.send(stream, &reply)?;
            ensure!(is_whole, "the rest of it would look like a request");
        }
    }

    fn send(&self, stream: &Arc<UnixStream>, reply: &[u8]) -> Result<()> {
        if reply.len() > SMALL_REPLY_BYTES {
            let mut unread = self.unread.lock();
            while unread.iter().map(|(_, size)| size).sum::<usize>() + reply.len() > UNREAD_BYTES
                && let Some((slowest, _)) = unread.pop_front()
            {
                warn!("dropped a control client that does not read its reply");
                _ = slowest.shutdown(Shutdown::Both);
            }
            unread.push_back((stream.clone(), reply.len()));
        }
        let sent = (&**stream).write_all(reply);
        self.unread.lock().retain(|(other, _)| !Arc::ptr_eq(other, stream));
        Ok(sent?)
    }
}
