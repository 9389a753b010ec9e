//! Ends connections whose other side has stopped, so that they give back their memory.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};
use tonic::transport::server::{Connected, TcpConnectInfo};

/// How long a client may take over a request's headers, or pause in its body or in reading an answer.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A socket that fails when a write, or the first read, makes no progress for too long.
///
/// Later reads may wait for ever, since a client is silent while its call is worked on. HTTP's
/// time-out on headers, HTTP/2's pings and the API's time-out on bodies cover those.
pub struct TimedSocket {
    socket: TcpStream,
    /// While the first bytes are awaited.
    read_timer: Option<Pin<Box<Sleep>>>,
    /// While a write is blocked.
    write_timer: Option<Pin<Box<Sleep>>>,
    unread_greeting: usize,
}

impl TimedSocket {
    pub fn new(socket: TcpStream) -> Self {
        // HTTP/2 begins with 24 bytes, and no ping is sent until they have all come.
        Self { socket, read_timer: None, write_timer: None, unread_greeting: 24 }
    }
}

fn timed<T>(
    timer: &mut Option<Pin<Box<Sleep>>>,
    context: &mut Context,
    progress: Poll<io::Result<T>>,
) -> Poll<io::Result<T>> {
    if progress.is_ready() {
        *timer = None;
        return progress;
    }
    ready!(timer.get_or_insert_with(|| Box::pin(sleep(STALL_TIMEOUT))).as_mut().poll(context));
    Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
}

impl AsyncRead for TimedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.socket).poll_read(context, buffer);
        if self.unread_greeting == 0 {
            return read;
        }
        self.unread_greeting = self.unread_greeting.saturating_sub(buffer.filled().len() - before);
        timed(&mut self.read_timer, context, read)
    }
}

impl AsyncWrite for TimedSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(context, bytes);
        timed(&mut self.write_timer, context, written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

impl Connected for TimedSocket {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        self.socket.connect_info()
    }
}
