//! Frames on an ordered stream: four bytes of length, JSON, and any bytes that the JSON announces.

use std::fmt;
use std::future::ready;
use std::io::{self, ErrorKind};
use std::pin::Pin;

use bytes::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    BufWriter,
};
use tokio::time::timeout;
use tokio_util::io::{CopyToBytes, SinkWriter, StreamReader};

use crate::protocol::SILENCE;

/// The most bytes in one message of a transport that has messages.
pub const MAX_MESSAGE: usize = 32 << 10;

/// The most bytes of JSON in a frame.
const MAX_FRAME: u32 = 256 << 10;

/// One end of a connection. Each read and write fails once the peer has stalled.
pub struct Wire {
    reader: Pin<Box<dyn AsyncBufRead + Send>>,
    writer: BufWriter<Pin<Box<dyn AsyncWrite + Send>>>,
}

impl Wire {
    /// On a stream of bytes.
    pub fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self { reader: Box::pin(BufReader::new(reader)), writer: BufWriter::new(Box::pin(writer)) }
    }

    /// On a stream of messages, such as a WebSocket. `open` gives the bytes of one that has any.
    pub fn of_messages<M: Send + 'static, E: std::error::Error + Send + Sync + 'static>(
        socket: impl Stream<Item = Result<M, E>> + Sink<M, Error = E> + Send + 'static,
        wrap: fn(Bytes) -> M,
        open: fn(M) -> Option<Bytes>,
    ) -> Self {
        let (sink, stream) = socket.split();
        let stream = stream.try_filter_map(move |it| ready(Ok(open(it)))).map_err(io::Error::other);
        let sink = sink.sink_map_err(io::Error::other);
        let sink = sink.with(move |bytes| ready(io::Result::Ok(wrap(bytes))));
        let writer = BufWriter::new(Box::pin(SinkWriter::new(CopyToBytes::new(sink))) as _);
        Self { reader: Box::pin(StreamReader::new(stream)), writer }
    }

    /// Waits, for as long as it takes, until a frame has begun. Dropping it loses nothing.
    pub(crate) async fn readable(&mut self) -> io::Result<()> {
        if self.reader.fill_buf().await?.is_empty() { Err(closed()) } else { Ok(()) }
    }

    pub(crate) async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let len = in_time(self.reader.read_u32()).await?;
        if len > MAX_FRAME {
            return Err(malformed("a frame is too large"));
        }
        serde_json::from_slice(&self.receive_bytes(len.into()).await?)
            .map_err(|_| malformed("a frame is malformed"))
    }

    /// Memory is taken as the bytes come, and not on the peer's word.
    pub(crate) async fn receive_bytes(&mut self, size: u64) -> io::Result<Vec<u8>> {
        let (mut bytes, mut rest) = (Vec::new(), (&mut self.reader).take(size));
        while rest.limit() > 0 {
            bytes.reserve(rest.limit().min(MAX_MESSAGE as u64) as usize);
            if in_time(rest.read_buf(&mut bytes)).await? == 0 {
                return Err(closed());
            }
        }
        Ok(bytes)
    }

    /// It may wait in a buffer until [`flush`](Self::flush).
    pub(crate) async fn send(&mut self, frame: &impl Serialize) -> io::Result<()> {
        let mut bytes = Vec::new();
        encode(frame, &mut bytes);
        self.send_bytes(&bytes).await
    }

    pub(crate) async fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        for piece in bytes.chunks(MAX_MESSAGE) {
            in_time(self.writer.write_all(piece)).await?;
        }
        Ok(())
    }

    pub(crate) async fn flush(&mut self) -> io::Result<()> {
        in_time(self.writer.flush()).await
    }
}

/// Adds a frame to `bytes`.
pub(crate) fn encode(frame: &impl Serialize, bytes: &mut Vec<u8>) {
    // The protocol's types are all plain JSON.
    let json = serde_json::to_vec(frame).unwrap_or_default();
    bytes.extend((json.len() as u32).to_be_bytes());
    bytes.extend(json);
}

pub(crate) fn malformed(what: &'static str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what)
}

pub(crate) fn silent() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it has stopped answering")
}

fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    match timeout(SILENCE, work).await.map_err(|_| silent())? {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(closed()),
        other => other,
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wire").finish_non_exhaustive()
    }
}
