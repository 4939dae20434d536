//! Gives the same bytes to every decoder. None may panic, and whatever one accepts must survive
//! being encoded and decoded again.

#![no_main]

use bytes::BytesMut;
use truekeeper_wire::*;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    frames(input);
    connect(input);
    request(input);
    call(input);
    // A reply does not name its operation, so the input does.
    if let Some((opcode, payload)) = input.split_first_chunk() {
        reply(payload, i16::from_be_bytes(*opcode).into());
    }
});

/// The payload of the one frame that `encode` appends.
fn payload(encode: impl FnOnce(&mut BytesMut)) -> BytesMut {
    let mut out = BytesMut::new();
    encode(&mut out);
    let payload = split_frame(&mut out, usize::MAX).unwrap().unwrap();
    assert!(out.is_empty());
    payload
}

fn frames(mut input: &[u8]) {
    let mut buffer = BytesMut::from(input);
    loop {
        let borrowed = next_frame(&mut input, MAX_FRAME);
        let owned = split_frame(&mut buffer, MAX_FRAME);
        assert_eq!(borrowed, owned.as_ref().map(Option::as_deref).map_err(|error| *error));
        assert_eq!(input, buffer);
        if !matches!(borrowed, Ok(Some(_))) {
            return;
        }
    }
}

fn connect(input: &[u8]) {
    if let Ok(request) = ConnectRequest::decode(input) {
        assert_eq!(ConnectRequest::decode(&payload(|out| request.encode(out))), Ok(request));
    }
    if let Ok(response) = ConnectResponse::decode(input) {
        assert_eq!(ConnectResponse::decode(&payload(|out| response.encode(out))), Ok(response));
    }
}

fn request(input: &[u8]) {
    if let Ok((xid, request)) = decode_request(input) {
        let again = payload(|out| encode_request(out, xid, &request));
        assert_eq!(decode_request(&again), Ok((xid, request)));
    }
}

fn call(input: &[u8]) {
    let _ = native::Answer::decode(input);
    if let Some((xid, call)) = native::Call::decode(input) {
        if let native::Call::Transaction(operations) = &call {
            let _ = operations.requests();
        }
        assert_eq!(native::Call::decode(&payload(|out| call.encode(out, xid))), Some((xid, call)));
    }
}

fn reply(input: &[u8], opcode: i32) {
    let Ok((header, body)) = ReplyHeader::decode(input) else { return };
    if let Ok(event) = decode_event(body) {
        let again = payload(|out| encode_event(out, header.zxid, &event));
        assert_eq!(decode_event(ReplyHeader::decode(&again).unwrap().1), Ok(event));
    }
    if let Ok(reply) = decode_reply(body, opcode) {
        // Compared as bytes, since encoding renames some operations within a multi.
        let encode = |reply| payload(|out| encode_reply(out, header.xid, header.zxid, &Ok(reply)));
        let first = encode(reply);
        let (_, body) = ReplyHeader::decode(&first).unwrap();
        assert_eq!(encode(decode_reply(body, opcode).unwrap()), first);
    }
}
