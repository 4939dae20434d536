//! Frames that no correct client sends, and the forms that only some clients send.

use bytes::BytesMut;
use truekeeper_wire::*;

fn ints(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn recoded(request: &Request) -> Result<Request, RequestError> {
    let mut frame = BytesMut::new();
    encode_request(&mut frame, 7, request);
    decode_request(&frame[4..]).map(|(_, request)| request)
}

fn cause(outcome: Result<impl std::fmt::Debug, RequestError>) -> Malformed {
    match outcome {
        Err(RequestError::Malformed { xid: 7, cause, .. }) => cause,
        other => panic!("expected a malformed request 7, got {other:?}"),
    }
}

fn create(flags: i32, opcode: CreateOp) -> Request {
    let ttl = (opcode == CreateOp::Ttl).then_some(1000);
    Request::Create { path: "/a".into(), data: None, acl: vec![], flags, ttl, opcode }
}

#[test]
fn a_bad_length_is_refused_before_its_payload_arrives() {
    for length in [-1, 101, i32::MAX] {
        assert_eq!(
            next_frame(&mut &ints(&[length])[..], 100),
            Err(FrameError { length, limit: 100 })
        );
    }
    assert_eq!(next_frame(&mut &ints(&[100])[..], 100), Ok(None));
}

#[test]
fn a_short_header_and_an_unknown_opcode_are_told_apart() {
    assert_eq!(decode_request(&ints(&[7])), Err(RequestError::NoHeader));
    let unknown = RequestError::UnknownOpcode { xid: 7, opcode: 999 };
    assert_eq!(decode_request(&ints(&[7, 999])), Err(unknown));
}

#[test]
fn a_huge_count_with_no_items_is_truncation() {
    let set_acl = ints(&[7, opcode::SET_ACL, 0, i32::MAX]);
    assert_eq!(cause(decode_request(&set_acl)), Malformed::Truncated);
}

#[test]
fn a_null_path_is_empty_and_other_negative_lengths_are_invalid() {
    let sync = |length| decode_request(&ints(&[7, opcode::SYNC, length]));
    assert_eq!(sync(-1), Ok((7, Request::Sync { path: String::new() })));
    assert_eq!(cause(sync(-2)), Malformed::Invalid { field: "length", value: -2 });
}

#[test]
fn broken_utf8_becomes_a_character_that_no_path_may_hold() {
    let sync = [ints(&[7, opcode::SYNC, 2]), vec![b'/', 0xFF]].concat();
    assert_eq!(decode_request(&sync), Ok((7, Request::Sync { path: "/\u{FFFD}".into() })));
}

#[test]
fn a_multi_holds_only_its_own_kind_of_operation() {
    let read = Request::GetData { path: "/a".into(), watch: false };
    for (request, value) in [
        (Request::Multi(vec![Request::Multi(vec![])]), opcode::MULTI),
        (Request::Multi(vec![read]), opcode::GET_DATA),
        (Request::MultiRead(vec![create(0, CreateOp::Create)]), opcode::CREATE),
    ] {
        let expected = Malformed::Invalid { field: "opcode in this multi", value };
        assert_eq!(cause(recoded(&request)), expected);
    }
}

#[test]
fn only_in_a_multi_do_the_flags_decide_the_kind_of_create() {
    use CreateOp::*;
    let multi = |flags, opcode| Request::Multi(vec![create(flags, opcode)]);
    for (sent, flags, read) in [(Create, 4, Container), (Ttl, 4, Container), (Ttl, 1, Create)] {
        assert_eq!(recoded(&create(flags, sent)), Ok(create(flags, sent)));
        assert_eq!(recoded(&multi(flags, sent)), Ok(multi(flags, read)));
    }
    for (sent, value) in [(Create, 9), (Create, -1), (Create2, 5), (Container, 6)] {
        assert_eq!(recoded(&create(value, sent)), Ok(create(value, sent)));
        let expected = Malformed::Invalid { field: "create mode", value };
        assert_eq!(cause(recoded(&multi(value, sent))), expected);
    }
}
