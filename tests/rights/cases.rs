//! A restricted case shows itself to its members and the admins, and to nobody else.

use serde_json::{Value, json};

use crate::casework::unit::{EXCLUSION, IDENTIFICATION, Unit, fields};
use crate::fixtures::program::Run;
use crate::operations::gallery::Place;

const CASE: &str = "inquiry-77";

fn restrict(unit: &Unit, who: &str, members: &[&str]) -> u16 {
    unit.call(who, "restrict-case", json!({ "case": CASE, "members": members })).status
}

/// The lists in which this person can read the case's name.
fn lists_showing_it(unit: &Unit, who: &str) -> Vec<&'static str> {
    let lists = ["list-cases", "list-work", "list-unsolved", "list-leads"].into_iter();
    lists.filter(|list| unit.call(who, list, json!({})).ok().to_string().contains(CASE)).collect()
}

#[test]
fn no_call_shows_a_restricted_case_to_an_outsider() {
    let unit = Unit::with_subjects(3);
    let [lift, filed] = [0, 1].map(|subject| unit.add_lift("ana", CASE, subject));
    unit.conclude("ana", (&lift, 0), IDENTIFICATION, "").ok();
    unit.conclude("cy", (&lift, 0), EXCLUSION, "").ok();
    unit.call("ana", "file-latent", json!({ "lift": filed })).ok();
    unit.call("ana", "catch-up-unsolved", json!({})).ok();
    let all = ["list-cases", "list-work", "list-unsolved", "list-leads"];
    assert_eq!(lists_showing_it(&unit, "rae"), all);

    assert_eq!([restrict(&unit, "ben", &["ben"]), restrict(&unit, "ana", &["nobody"])], [403, 404]);
    assert_eq!(restrict(&unit, "ana", &["cy"]), 200);
    assert_eq!(lists_showing_it(&unit, "rae"), [""; 0]);
    assert_eq!(lists_showing_it(&unit, "admin"), all);
    assert_eq!(lists_showing_it(&unit, "ana"), all);
    let badge =
        |who| unit.call(who, "list-leads", json!({ "count_up_to": 1 })).ok()["total"].take();
    assert_eq!([badge("ana"), badge("rae")], [1, 0]);

    // Every method whose request can name a case or a lift, as the contract has them.
    let contract = unit.server.http("GET", "/openapi.json", None).json();
    let mut tried = 0;
    for (path, route) in contract["paths"].as_object().unwrap() {
        let schema = &route["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"];
        let name = schema.as_str().unwrap().rsplit('/').next().unwrap();
        for (field, value) in [("case", CASE), ("lift", lift.as_str().unwrap())] {
            // In an UnsolvedRequest the case is a filter on a list.
            if contract["components"]["schemas"][name]["properties"][field].is_object()
                && name != "UnsolvedRequest"
            {
                let route = format!("{}?{field}={value}", &path[4..]);
                let refusal = unit.call("rae", &route, json!({})).error(403);
                assert!(!refusal.contains(CASE), "{path}: {refusal}");
                tried += 1;
            }
        }
    }
    assert!(tried >= 23, "{tried}");
    let trail = unit.server.call(&["audit", "--who=rae", "--action=refuse"]).exits(0).json();
    assert!(!trail.is_empty());

    let rival = unit.add_lift("ben", "open", 2);
    unit.call("ben", "file-latent", json!({ "lift": rival })).ok();
    let links = |token: &str| {
        let (headers, probe) = ([format!("Authorization: Bearer {token}")], unit.file("1.xyt"));
        let path = "/v1/search-unsolved?top=1&name=1.xyt";
        let found = unit.server.send("POST", path, &headers, &std::fs::read(probe).unwrap()).ok();
        found["links"][0]["lift"]["case"].clone()
    };
    let outsider = unit.server.new_token("dee", "search");
    assert_eq!([links(&unit.server.token), links(&outsider)], [CASE, "open"]);

    let examiners = unit.call("ana", "list-examiners", json!({ "lift": lift })).ok();
    assert_eq!(fields(&examiners["examiners"], "name"), ["admin", "ana", "cy"]);
    unit.on_pair("ana", "request-verification", (&lift, 0), json!({ "verifier": "ben" }))
        .error(404);

    unit.conclude("ana", (&filed, 2), EXCLUSION, "").ok();
    unit.on_pair("ana", "request-verification", (&filed, 2), json!({ "verifier": "cy" })).ok();
    assert_eq!(restrict(&unit, "ana", &["ana"]), 409, "the verifier must stay a member");

    unit.back_up();
    let unit = unit.restore(&[]);
    assert_eq!(lists_showing_it(&unit, "rae"), [""; 0]);
    unit.call("rae", "read-lift", json!({ "lift": lift })).error(403);

    let refusal = unit.call("ben", "delete", json!({ "subject": "0" })).error(409);
    assert!(refusal.contains("a restricted case") && !refusal.contains(CASE), "{refusal}");
    let deleted = unit.call("ben", "delete", json!({ "subject": "0", "force": true })).ok();
    assert_eq!(deleted["cases"], Value::Array(Vec::new()));

    assert_eq!(restrict(&unit, "ana", &[]), 200);
    let case = unit.call("rae", "read-case", json!({ "case": CASE })).ok();
    assert_eq!(fields(&case["entries"], "note"), ["", "ana, cy", ""]);
}
