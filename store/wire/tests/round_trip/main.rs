//! Whatever is encoded decodes to itself, however the stream is cut, and no part of it does.

mod arbitrary;

use bytes::BytesMut;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use truekeeper_wire::*;

/// The payload of the one frame that `encode` appends.
fn payload(encode: impl FnOnce(&mut BytesMut)) -> BytesMut {
    let mut out = BytesMut::new();
    encode(&mut out);
    let payload = split_frame(&mut out, MAX_FRAME).unwrap().unwrap();
    assert!(out.is_empty());
    payload
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(2181),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_request_survives_whole_and_only_whole(xid: i32, request in arbitrary::request()) {
        let mut payload = payload(|out| encode_request(out, xid, &request));
        for length in 0..payload.len() {
            prop_assert!(decode_request(&payload[..length]).is_err());
        }
        prop_assert_eq!(decode_request(&payload), Ok((xid, request.clone())));
        payload.extend_from_slice(b"ignored");
        prop_assert_eq!(decode_request(&payload), Ok((xid, request)));
    }

    #[test]
    fn a_reply_survives_whole_and_only_whole(
        xid: i32,
        zxid: i64,
        (opcode, reply) in arbitrary::reply(),
    ) {
        let payload = payload(|out| encode_reply(out, xid, zxid, &Ok(reply.clone())));
        let (header, body) = ReplyHeader::decode(&payload).unwrap();
        prop_assert_eq!(header, ReplyHeader { xid, zxid, error: None });
        for length in 0..body.len() {
            prop_assert_eq!(decode_reply(&body[..length], opcode), Err(Malformed::Truncated));
        }
        prop_assert_eq!(decode_reply(body, opcode), Ok(reply));
    }

    #[test]
    fn an_error_is_a_header_alone(xid: i32, zxid: i64, error in arbitrary::error()) {
        let payload = payload(|out| encode_reply(out, xid, zxid, &Err(error)));
        let header = ReplyHeader { xid, zxid, error: Some(error) };
        prop_assert_eq!(ReplyHeader::decode(&payload), Ok((header, &[][..])));
    }

    #[test]
    fn an_event_survives(zxid: i64, event in arbitrary::event()) {
        let payload = payload(|out| encode_event(out, zxid, &event));
        let (header, body) = ReplyHeader::decode(&payload).unwrap();
        prop_assert_eq!(header, ReplyHeader { xid: xid::EVENT, zxid, error: None });
        prop_assert_eq!(decode_event(body), Ok(event));
    }

    #[test]
    fn a_handshake_survives(
        request in arbitrary::connect_request(),
        response in arbitrary::connect_response(),
    ) {
        prop_assert_eq!(ConnectRequest::decode(&payload(|out| request.encode(out))), Ok(request));
        let payload = payload(|out| response.encode(out));
        prop_assert_eq!(ConnectResponse::decode(&payload), Ok(response));
    }

    #[test]
    fn a_stream_survives_any_cuts(sent in vec(arbitrary::request(), 0..5), cut in 1..50usize) {
        let mut stream = BytesMut::new();
        sent.iter().for_each(|request| encode_request(&mut stream, 1, request));
        let (mut input, mut received) = (BytesMut::new(), Vec::new());
        for chunk in stream.chunks(cut) {
            input.extend_from_slice(chunk);
            while let Some(frame) = split_frame(&mut input, MAX_FRAME).unwrap() {
                received.push(decode_request(&frame).unwrap().1);
            }
        }
        prop_assert!(input.is_empty());
        prop_assert_eq!(received, sent);
    }
}
