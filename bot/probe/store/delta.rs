//! A stream of any length, written as its difference from a similar one, in bounded memory.
//!
//! The stream is cut into segments. Each is a zstd frame whose prefix is the window of the base
//! around the same relative position. Windows only move forward, so the base is read once, as a
//! stream, and may itself be a delta.
//!
//! A segment is four little-endian 64-bit numbers (the window's start and length, the segment's
//! length, the frame's length) and the frame. Four zeros end the delta.

use std::io::{self, BufRead, Cursor, Read, Write};

/// With its window, a segment must fit zstd's default limit of 128 MiB for a reader.
const SEGMENT: u64 = 32 << 20;

/// How far content may have moved from its relative position and still be found.
const MARGIN: u64 = 8 << 20;

const LONGEST_WINDOW: u64 = 2 * SEGMENT + 2 * MARGIN;

pub struct Writer<B, W> {
    base: Window<B>,
    /// The base's length, over this stream's.
    scale: f64,
    level: i32,
    segment: Vec<u8>,
    /// Where `segment` starts.
    position: u64,
    output: W,
}

impl<B: Read, W: Write> Writer<B, W> {
    pub fn new(base: B, scale: f64, level: i32, output: W) -> Self {
        Self {
            base: Window::new(base),
            scale: scale.clamp(0.5, 2.0),
            level,
            segment: Vec::new(),
            position: 0,
            output,
        }
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        self.output.write_all(&[0; 32])?;
        Ok(self.output)
    }
}

impl<B: Read, W: Write> Write for Writer<B, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.segment.len() as u64 == SEGMENT {
            self.flush()?;
        }
        let count = bytes.len().min(SEGMENT as usize - self.segment.len());
        self.segment.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Ends the segment.
    fn flush(&mut self) -> io::Result<()> {
        let length = self.segment.len() as u64;
        if length == 0 {
            return Ok(());
        }
        let in_base = |position: u64| (position as f64 * self.scale) as u64;
        let start = in_base(self.position).saturating_sub(MARGIN);
        let end = in_base(self.position + length) + MARGIN;
        let window = self.base.slide(start, (end - start).min(LONGEST_WINDOW))?;
        let window_length = window.len() as u64;

        let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), self.level, window)?;
        let reach = (window_length + length).next_power_of_two();
        encoder.window_log(reach.ilog2().max(10))?;
        encoder.long_distance_matching(true)?;
        encoder.include_checksum(true)?;
        encoder.set_pledged_src_size(Some(length))?;
        encoder.write_all(&self.segment)?;
        let frame = encoder.finish()?;

        let numbers = [start, window_length, length, frame.len() as u64];
        (self.output).write_all(numbers.map(u64::to_le_bytes).as_flattened())?;
        self.output.write_all(&frame)?;
        self.position += length;
        self.segment.clear();
        Ok(())
    }
}

/// Gives out no byte of a segment before its checksum is verified.
pub struct Reader<B, R> {
    base: Window<B>,
    input: R,
    segment: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl<B: Read, R: BufRead> Reader<B, R> {
    pub fn new(base: B, input: R) -> Self {
        Self {
            base: Window::new(base),
            input,
            segment: Cursor::default(),
            has_ended: false,
        }
    }

    fn read_segment(&mut self) -> io::Result<()> {
        let mut numbers = [[0; 8]; 4];
        self.input.read_exact(numbers.as_flattened_mut())?;
        let [start, window_length, length, frame_length] = numbers.map(u64::from_le_bytes);
        if numbers == [[0; 8]; 4] && self.input.fill_buf()?.is_empty() {
            self.has_ended = true;
            return Ok(());
        }
        check((1..=SEGMENT).contains(&length) && window_length <= LONGEST_WINDOW)?;
        let window = self.base.slide(start, window_length)?;
        let frame = self.input.by_ref().take(frame_length);
        let mut decoder = zstd::Decoder::with_ref_prefix(frame, window)?;
        self.segment.set_position(0);
        let segment = self.segment.get_mut();
        if segment.is_empty() {
            *segment = vec![0; length as usize];
        }
        segment.resize(length as usize, 0);
        decoder.read_exact(segment)?;
        check(decoder.read(&mut [0])? == 0)
    }
}

impl<B: Read, R: BufRead> Read for Reader<B, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if !self.has_ended && self.segment.fill_buf()?.is_empty() {
            self.read_segment()?;
        }
        self.segment.read(bytes)
    }
}

/// A stretch of a stream.
struct Window<B> {
    stream: B,
    start: u64,
    bytes: Vec<u8>,
}

impl<B: Read> Window<B> {
    fn new(stream: B) -> Self {
        Self {
            stream,
            start: 0,
            bytes: Vec::new(),
        }
    }

    /// Shorter than asked where the stream ends.
    fn slide(&mut self, start: u64, length: u64) -> io::Result<&[u8]> {
        check(start >= self.start)?;
        let (step, held) = (start - self.start, self.bytes.len() as u64);
        self.bytes.drain(..step.min(held) as usize);
        let mut skipped = self.stream.by_ref().take(step.saturating_sub(held));
        io::copy(&mut skipped, &mut io::sink())?;
        self.start = start;
        let lacking = length.saturating_sub(self.bytes.len() as u64);
        self.bytes.reserve_exact(lacking as usize);
        (self.stream.by_ref().take(lacking)).read_to_end(&mut self.bytes)?;
        Ok(&self.bytes[..self.bytes.len().min(length as usize)])
    }
}

fn check(is_sound: bool) -> io::Result<()> {
    match is_sound {
        true => Ok(()),
        false => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "a damaged delta",
        )),
    }
}
