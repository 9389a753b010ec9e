//! What requests ask, and what their replies say.

use ridgeline_transactions::{Candidate, Findings, Profile, Request, Task, UnsolvedMatch, reply};

use crate::samples::*;

fn candidate(subject: &str, finger: u8, score: f32, image: Option<&str>) -> Candidate {
    let print = image.map(|name| print(name, finger, 500.0));
    Candidate {
        subject: subject.into(),
        finger,
        score,
        is_hit: score > 30.0,
        print,
        ..Default::default()
    }
}

fn findings() -> Findings {
    let candidates = vec![
        candidate("007", 2, 41.257, Some("lossy/grey.wsq")),
        candidate("B12", 10, 6.0, Some("print.png")),
        candidate("C3", 0, 2.5, None),
    ];
    Findings { candidates, ..Findings::default() }
}

fn replies(request: &[u8], findings: &Findings, name: &str) -> Vec<Vec<u8>> {
    let replies = reply::results(&Request::read(request).unwrap(), findings);
    (1..).zip(&replies).map(|(number, reply)| written(reply, &format!("{name}-{number}"))).collect()
}

#[test]
fn a_request_says_what_it_wants() {
    let fields = [(10, "LAB|24-7"), (24, "F"), (74, "02;07"), (79, "5"), (83, "Y"), (2010, "2")];
    let asked = Request::read(&ebts("LFIS", &fields)).unwrap();
    assert_eq!((asked.task, asked.candidates(), asked.images()), (Task::SearchLatent, 5, 2));
    assert_eq!(
        (asked.fingers(), asked.files_latent(), &*asked.case()),
        (vec![2, 7], true, "LAB-24-7")
    );
    assert_eq!(asked.notes(), ["Not used as filters: 2.024."]);
    assert!(Request::read(&ebts("LFIS", &[(74, "02;00")])).unwrap().fingers().is_empty());

    // The same numbers mean other things in INT-I.
    let asked = Request::read(&interpol("MPS", &[&fields[..], &[(7, "NL/17")]].concat())).unwrap();
    assert_eq!(
        (asked.profile, asked.candidates(), &*asked.case()),
        (Profile::Interpol, 10, "NL/17")
    );
    assert!(asked.fingers().is_empty() && asked.notes().is_empty() && !asked.files_latent());

    assert!(Request::read(&ebts("ERRL", &[])).unwrap_err().to_string().contains("is a reply"));
    assert!(Request::read(&sample("print.png")).is_err());
}

#[test]
fn an_srl_lists_the_candidates_and_carries_their_images_unchanged() {
    let request = ebts("LFFS", &[(6, "DESK 4"), (10, "LAB|24-7"), (11, "03")]);
    let findings = Findings { filed: Some("5be0c1a47d92f3e8".into()), ..findings() };
    let [srl] = &replies(&request, &findings, "list")[..] else { panic!() };
    assert_eq!(fields(srl, 1, [4, 7, 8, 10]), ["SRL", "LAB000001", "AFIS00000", "TCN0000001"]);
    assert_eq!(
        fields(srl, 2, [6, 10, 11, 83, 86]),
        ["DESK 4", "LAB|24-7", "03", "Y", "5BE0C1A47D"]
    );
    assert_eq!(fields(srl, 2, [74, 79, 89, 2010]), ["02;10;00", "3", "4126;600;250", "2"]);
    let [names, rows] = fields(srl, 2, [64, 2033]);
    assert_eq!(names, "007|UNKNOWN,XX;B12|UNKNOWN,XX;C3|UNKNOWN,XX");
    assert_eq!(rows, "007|||1|02||4126|||01|||;B12|||1|10||600|||02|||;C3|||1|00||250||||||");
    let sent =
        Vec::from_iter(records(srl).into_iter().map(|record| (record.finger, record.source)));
    let source = |name| records(&sample(name)).remove(0).source;
    assert_eq!(sent, [(2, source("lossy/grey.wsq")), (10, source("print.png"))]);

    let srt = &replies(&ebts("TPIS", &[]), &findings, "cards")[0];
    assert_eq!((fields(srt, 1, [4]), fields(srt, 2, [2033])), (["SRT".into()], [rows]));
}

#[test]
fn a_request_with_nothing_but_its_type_gets_a_whole_reply() {
    let srl = &replies(&request(&[(4, "LFIS")], &[]), &Findings::default(), "bare")[0];
    assert_eq!(fields(srl, 1, [7, 8, 10]), ["UNKNOWN00", "RIDGELINE", ""]);
    assert_eq!(fields(srl, 2, [6, 10, 11, 79, 2010]), ["UNKNOWN", "CASE|UNKNOWN", "01", "0", "0"]);
}

#[test]
fn an_sre_names_a_subject_only_for_a_hit() {
    let (request, mut findings) = (ebts("CAR", &[(9, "A-1"), (18, "ROE,JAN")]), findings());
    findings.candidates[1].is_hit = true;
    let hit = &replies(&request, &findings, "hit")[0];
    let expected = ["A-1", "007", "UNKNOWN,XX", "I", "LAB000001", "ROE,JAN"];
    assert_eq!(fields(hit, 2, [9, 14, 18, 59, 73, 2008]), expected);
    assert!(fields(hit, 2, [60])[0].contains("also matches B12"));

    findings.candidates.drain(..2);
    let miss = &replies(&request, &findings, "miss")[0];
    assert_eq!(fields(miss, 2, [14, 18, 59]), ["", "ROE,JAN", "N"]);
}

#[test]
fn int_i_sends_an_sre_for_each_candidate() {
    let mut findings = findings();
    findings.candidates[1].print = Some(print("print.png", 10, 1000.0));
    let sent = replies(&interpol("MPS", &[(7, "NL/17"), (8, "1")]), &findings, "int-i");
    let lists = Vec::from_iter(sent.iter().map(|sre| fields(sre, 2, [10, 64]).join(" ")));
    assert_eq!(lists, ["007 MPS;I;001/003", "B12 MPS;I;002/003", "C3 MPS;I;003/003"]);
    // 2,798,848,000 leaves 11 when divided by 23.
    assert_eq!(
        fields(&sent[0], 1, [7, 9, 10, 12]),
        ["NL/LAB", "2798848000L", "1100000002A", "19.69"]
    );
    assert_eq!(fields(&sent[0], 2, [3, 7, 8]), ["0503", "NL/17", "1"]);
    let (image, original) = (records(&sent[1]).remove(0), records(&sample("print.png")).remove(0));
    assert_eq!(image.source.decode(), original.source.decode());
    assert_eq!(image.resolution, ridgeline_formats::Claim::Tagged { x: 1000.0, y: 1000.0 });

    assert_eq!(replies(&interpol("CPS", &[]), &findings, "int-i-hit").len(), 1);
    findings.candidates.remove(0);
    let none = replies(&interpol("CPS", &[]), &findings, "int-i-miss");
    assert_eq!(fields(&none[0], 2, [10, 64]), ["", "CPS;N"]);
    assert!(replies(&interpol("USA", &[]), &findings, "none").is_empty());
}

#[test]
fn each_kind_of_request_has_its_own_error_even_when_it_is_cut_short() {
    let cases = [
        (ebts("LFFS", &[]), "ERRL", 60),
        (ebts("CAR", &[]), "ERRT", 60),
        (ebts("IRQ", &[]), "ERRA", 60),
        (interpol("IRQ", &[]), "ERR", 74),
    ];
    for (request, kind, field) in cases {
        let request = Request::read(&request[..request.len() - 3]).unwrap();
        let error = written(&reply::error(&request, "no ridges"), "error");
        assert_eq!(fields(&error, 1, [4, 10]), [kind, &request.control_number]);
        assert_eq!(fields(&error, 2, [field]), ["no ridges"]);
    }
}

#[test]
fn a_match_goes_to_whoever_sent_the_latent() {
    let found = UnsolvedMatch {
        case: "24-7".into(),
        lift: "5be0c1a47d92f3e8".into(),
        latent: print("print.png", 0, 500.0),
        candidate: findings().candidates.remove(0),
    };
    let notice = |file: &[u8], name| written(&reply::unsolved_match(file, &found), name);
    let ulm = notice(&ebts("LFFS", &[(10, "LAB|9")]), "match");
    assert_eq!(fields(&ulm, 1, [4, 7, 10]), ["ULM", "LAB000001", "TCN0000001"]);
    assert_eq!(fields(&ulm, 2, [10, 14, 74, 86]), ["LAB|9", "007", "02", "5BE0C1A47D"]);
    assert_eq!(Vec::from_iter(records(&ulm).iter().map(|record| record.latent)), [true, false]);
    assert_eq!(fields(&notice(&sample("print.png"), "match-image"), 2, [10]), ["CASE|24-7"]);
    assert_eq!(
        fields(&notice(&interpol("USA", &[]), "match"), 2, [10, 64]),
        ["007", "MPS;I;001/001"]
    );
}

#[test]
fn text_stays_text_and_subjects_stay_as_they_are() {
    let (subject, hostile) = ("Müller, 山田 2.059:N", "a\x1d2.059:N\x1e\x1f\x1cb");
    let mut findings = Findings { notes: vec![hostile.into()], ..findings() };
    (findings.candidates[0].subject, findings.candidates[0].name) =
        (subject.into(), hostile.into());
    let spelt = r"a\u{1d}2.059:N\u{1e}\u{1f}\u{1c}b";
    let sre = &replies(&ebts("CAR", &[(6, "a\x1cb")]), &findings, "odd-text")[0];
    assert_eq!(fields(sre, 2, [6, 14, 18, 59]), [r"a\u{1c}b", subject, spelt, "I"]);
    assert_eq!(fields(sre, 1, [15]), ["003|UTF-8"]);
    let srl = &replies(&ebts("LFIS", &[]), &findings, "odd-text")[0];
    assert_eq!(fields(srl, 2, [59, 60]), ["", spelt]);
    assert_eq!(records(srl).len(), 2);

    let sre = &replies(&interpol("CPS", &[]), &findings, "odd-text-int-i")[0];
    assert!(fields(sre, 2, [10])[0].starts_with(r"M\u{fc}ller"));
    assert!(String::from_utf8_lossy(sre).contains(&format!("\x1d2.010:{subject}\x1d")));
}
