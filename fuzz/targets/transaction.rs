//! ANSI/NIST-ITL transactions.
#![no_main]

use std::time::SystemTime;

use ridgeline_formats::Envelope;
use ridgeline_transactions::{Findings, Request, Stamp, reply};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ridgeline_fuzz::read_file(bytes, &[b"1."]);
    // Whatever a request's text holds, its replies must be readable.
    let Ok(request) = Request::read(bytes) else { return };
    let _ = (request.fingers(), request.candidates(), request.images());
    let findings = Findings { notes: request.notes(), ..Findings::default() };
    let error = reply::error(&request, &request.case());
    for reply in reply::results(&request, &findings).into_iter().chain([error]) {
        let written = reply.to_bytes(Stamp { time: SystemTime::UNIX_EPOCH, serial: 1 });
        assert_eq!(Envelope::read(&written).unwrap().header(4), [[reply.kind()]]);
    }
});
