//! A bounded queue of frames, stored as QEMU's `-netdev stream` sends them: each frame follows its
//! length, a big-endian 32-bit number.

use std::io::{self, ErrorKind, Read, Write};
use std::mem;

type Length = u32;

const PREFIX: usize = size_of::<Length>();

/// The longest frame that QEMU sends or takes.
pub const MAX_FRAME: usize = 4096 + 65536;

const CAPACITY: usize = 256 * 1024;

/// `start..end` is whole frames, and `end..filled` is the beginning of the next.
pub struct FrameBuffer {
    bytes: Box<[u8]>,
    start: usize,
    end: usize,
    filled: usize,
}

impl Default for FrameBuffer {
    fn default() -> Self {
        Self { bytes: vec![0; CAPACITY].into(), start: 0, end: 0, filled: 0 }
    }
}

impl FrameBuffer {
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// Whether a frame of any length would fit.
    pub fn has_room(&self) -> bool {
        self.room() >= PREFIX + MAX_FRAME
    }

    /// False if the frame does not fit.
    pub fn push(&mut self, frame: &[u8]) -> bool {
        let size = PREFIX + frame.len();
        if size > self.room() {
            return false;
        }
        let (prefix, rest) = self.bytes[self.filled..][..size].split_at_mut(PREFIX);
        prefix.copy_from_slice(&(frame.len() as Length).to_be_bytes());
        rest.copy_from_slice(frame);
        self.filled += size;
        self.end = self.filled;
        true
    }

    pub fn first(&self) -> Option<&[u8]> {
        let frames = &self.bytes[self.start..self.end];
        length_of_first(frames).map(|length| &frames[PREFIX..][..length])
    }

    /// Offers the frames in order, until `take` declines one.
    pub fn pop_while(&mut self, mut take: impl FnMut(&[u8]) -> bool) {
        while let Some(frame) = self.first() {
            if !take(frame) {
                return;
            }
            self.start += PREFIX + frame.len();
        }
        self.rewind();
    }

    /// One read, which needs `has_room`. The stream's end is an error too.
    pub fn read_from(&mut self, mut stream: impl Read) -> io::Result<()> {
        match stream.read(&mut self.bytes[self.filled..])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => self.filled += count,
        }
        while let Some(length) = length_of_first(&self.bytes[self.end..self.filled]) {
            if length > MAX_FRAME {
                let cause = format!("it announced a frame of {length} bytes, over {MAX_FRAME}");
                return Err(io::Error::new(ErrorKind::InvalidData, cause));
            }
            if self.end + PREFIX + length > self.filled {
                break;
            }
            self.end += PREFIX + length;
        }
        Ok(())
    }

    /// Writes until it is empty or an error occurs. That can be in the middle of a frame.
    pub fn write_to(&mut self, mut stream: impl Write) -> io::Result<()> {
        while !self.is_empty() {
            self.start += stream.write(&self.bytes[self.start..self.end])?;
        }
        self.rewind();
        Ok(())
    }

    /// Returns whether there was one.
    pub fn discard_partial_frame(&mut self) -> bool {
        mem::replace(&mut self.filled, self.end) > self.end
    }

    /// Returns how many frames were not written, or only in part.
    pub fn clear(&mut self) -> u64 {
        let (mut frame_end, mut unwritten) = (0, 0);
        while let Some(length) = length_of_first(&self.bytes[frame_end..self.end]) {
            frame_end += PREFIX + length;
            unwritten += u64::from(frame_end > self.start);
        }
        (self.start, self.end, self.filled) = (0, 0, 0);
        unwritten
    }

    fn room(&self) -> usize {
        self.bytes.len() - self.filled
    }

    /// Frees the space before `end`, once all whole frames are gone.
    fn rewind(&mut self) {
        self.bytes.copy_within(self.end..self.filled, 0);
        (self.start, self.end, self.filled) = (0, 0, self.filled - self.end);
    }
}

fn length_of_first(frames: &[u8]) -> Option<usize> {
    frames.first_chunk().map(|prefix| Length::from_be_bytes(*prefix) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_cutting_of_the_stream() {
        let mut random = fastrand::Rng::with_seed(1);
        let lengths = [0, 1, 60, 1514, 4200, MAX_FRAME];
        let frames: Vec<_> =
            (0..=255).map(|byte| vec![byte; random.choice(lengths).unwrap()]).collect();

        let mut stream = Vec::new();
        let mut sender = FrameBuffer::default();
        for frame in &frames {
            while !sender.push(frame) {
                sender.write_to(&mut stream).unwrap();
            }
        }
        sender.write_to(&mut stream).unwrap();

        let mut stream = &stream[..];
        let mut receiver = FrameBuffer::default();
        let mut received = Vec::new();
        while !stream.is_empty() || !receiver.is_empty() {
            if !stream.is_empty() && receiver.has_room() {
                let piece = random.choice([1, 3, 1000, 1 << 20]).unwrap();
                receiver.read_from((&mut stream).take(piece)).unwrap();
            }
            receiver.pop_while(|frame| {
                let has_space = random.bool();
                received.extend(has_space.then(|| frame.to_vec()));
                has_space
            });
        }
        assert!(received == frames);
    }
}
