//! Collects a stream of any length in bounded memory.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// Kept from the start of a stream, and again from its end, where a crash usually is.
const KEPT_AT_EACH_END: usize = 4 << 20;

/// How long to wait for a pipe to close once its writers were killed.
const GRACE: Duration = Duration::from_millis(500);

pub struct Capture {
    writer: PipeWriter,
    give_up: oneshot::Sender<()>,
    reader: JoinHandle<io::Result<Captured>>,
}

pub struct Captured {
    pub bytes: Vec<u8>,
    /// `false` if some process still holds the pipe.
    pub was_closed: bool,
}

impl Capture {
    pub fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let reader = pipe::Receiver::from_owned_fd(reader.into())?;
        let (give_up, given_up) = oneshot::channel();
        Ok(Self {
            writer,
            give_up,
            reader: tokio::spawn(read(reader, given_up)),
        })
    }

    pub fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    /// The pipe's device and inode.
    pub fn identity(&self) -> io::Result<(u64, u64)> {
        let found = File::from(OwnedFd::from(self.writer()?)).metadata()?;
        Ok((found.dev(), found.ino()))
    }

    pub async fn finish(mut self) -> io::Result<Captured> {
        drop(self.writer);
        if let Ok(captured) = tokio::time::timeout(GRACE, &mut self.reader).await {
            return captured?;
        }
        drop(self.give_up);
        self.reader.await?
    }
}

async fn read(
    mut pipe: pipe::Receiver,
    mut given_up: oneshot::Receiver<()>,
) -> io::Result<Captured> {
    let mut bytes = Vec::new();
    let was_closed = loop {
        bytes.reserve(16 << 10);
        tokio::select! {
            count = pipe.read_buf(&mut bytes) => if count? == 0 { break true },
            _ = &mut given_up => break false,
        }
        if bytes.len() > 3 * KEPT_AT_EACH_END {
            cut_middle(&mut bytes);
        }
    };
    cut_middle(&mut bytes);
    Ok(Captured { bytes, was_closed })
}

fn cut_middle(bytes: &mut Vec<u8>) {
    if bytes.len() > 2 * KEPT_AT_EACH_END {
        let middle = KEPT_AT_EACH_END..bytes.len() - KEPT_AT_EACH_END;
        bytes.splice(middle, *b"\n[output cut]\n");
    }
}
