//! Appends to a case's record within one transaction, and keeps the indexes in step with it.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use ridgeline_proto::peer::{Correction, StoredLift};
use ridgeline_proto::v1::case_entry::Kind;
use ridgeline_proto::v1::{Case, CaseEntry, Lift, Print};
use ridgeline_proto::{Bytes, Code, Result, id_text};

use super::blind::is_blind;
use super::keys::{Finding, Keys};
use super::records::{find_case, find_lift, stored_lift, under, withdraw};
use super::standing::Standing;
use crate::access::caller::Caller;
use crate::metastore::clock::now;
use crate::metastore::names;
use crate::metastore::store::Records;

/// An entry by the caller, dated now.
pub fn entry(kind: Kind, by: &Caller) -> CaseEntry {
    CaseEntry { kind: kind.into(), time: now(), author: by.name().into(), ..CaseEntry::default() }
}

pub struct CaseLog<'a> {
    pub records: &'a mut Records,
    pub keys: &'a Keys,
    pub case: Case,
    /// The number of the last entry.
    pub head: u32,
}

impl<'a> CaseLog<'a> {
    /// The head is read first. Whatever is read of the case afterwards is then current when the
    /// transaction commits, or else the transaction runs again.
    pub fn read(records: &'a mut Records, keys: &'a Keys, name: &str) -> Result<Self> {
        let head = records.get(&keys.head(name))?.unwrap_or(0);
        Ok(Self { case: find_case(records, keys, name)?, records, keys, head })
    }

    /// Opens the case if there is none.
    pub fn open(records: &'a mut Records, keys: &'a Keys, name: &str, by: &Caller) -> Result<Self> {
        if let Some(case) = records.message::<Case>(&keys.case(name))? {
            // The API cannot check a name that comes from within a transaction's file.
            if !by.is_among(&case.members) {
                return Err(Code::Refused.because(format!("the case {name:?} is restricted")));
            }
            return Self::read(records, keys, name);
        }
        names::new_line("the case's name", name)?;
        let opened = entry(Kind::Opened, by);
        let (name, opened_by) = (name.into(), opened.author.clone());
        let case = Case { name, opened: opened.time.clone(), opened_by, ..Case::default() };
        let mut log = Self { records, keys, case, head: 0 };
        log.append(opened);
        log.save();
        Ok(log)
    }

    pub fn check_unlocked(&self) -> Result<()> {
        if self.case.closed.is_empty() {
            return Ok(());
        }
        let Case { name, closed_by, .. } = &self.case;
        Err(Code::Refused
            .because(format!("{closed_by} has closed the case {name:?}; reopen it first")))
    }

    pub fn is_blind(&self, caller: &Caller) -> Result<bool> {
        is_blind(self.records, self.keys, caller, &self.case.name)
    }

    /// For a change that builds on other people's work, or whose refusal would tell of it.
    pub fn check_not_blind(&self, caller: &Caller) -> Result<()> {
        if self.is_blind(caller)? {
            let name = &self.case.name;
            return Err(Code::Refused
                .because(format!("finish your blind verification in the case {name:?} first")));
        }
        Ok(())
    }

    /// Gives the entry with its number. An entry on a lift goes through [`LiftLog::append`].
    pub fn append(&mut self, entry: CaseEntry) -> CaseEntry {
        self.head += 1;
        let entry = CaseEntry { number: self.head, ..entry };
        self.records.put(&self.keys.head(&self.case.name), &self.head);
        self.records.put_message(&self.keys.entry(&self.case.name, &entry), &entry);
        entry
    }

    /// Stores `self.case`.
    pub fn save(&mut self) {
        self.records.put_message(&self.keys.case(&self.case.name), &self.case);
    }
}

pub struct LiftLog<'a> {
    pub case: CaseLog<'a>,
    pub stored: StoredLift,
    pub entries: Vec<CaseEntry>,
}

impl<'a> LiftLog<'a> {
    pub fn read(records: &'a mut Records, keys: &'a Keys, id: &str) -> Result<Self> {
        let name = find_lift(records, keys, id)?.case;
        Self::within(CaseLog::read(records, keys, &name)?, id)
    }

    /// Fails if the case is closed.
    pub fn unlocked(records: &'a mut Records, keys: &'a Keys, id: &str) -> Result<Self> {
        let log = Self::read(records, keys, id)?;
        log.case.check_unlocked().map(|()| log)
    }

    pub fn within(case: CaseLog<'a>, id: &str) -> Result<Self> {
        let stored = stored_lift(case.records, case.keys, id)?;
        let entries = under(case.records, &case.keys.entries(&case.case.name, id))?;
        Ok(Self { case, stored, entries })
    }

    pub fn lift(&self) -> &Lift {
        self.stored.lift.as_ref().expect("a stored lift has its record")
    }

    pub fn standing(&self) -> Standing<'_> {
        Standing::of(&self.entries)
    }

    pub fn append(&mut self, entry: CaseEntry) -> Result<CaseEntry> {
        let before = self.index();
        let entry = self.case.append(CaseEntry { lift: self.lift().id.clone(), ..entry });
        self.entries.push(entry.clone());
        self.reindex(before);
        if let Some(print) = entry.print.as_ref().filter(|print| !print.subject.is_empty()) {
            self.list_as_examined(&print.subject, true)?;
        }
        // The lift's own record shows its present marking, for the readers that need no history.
        if let (Some(marking), Some(lift)) = (&entry.marking, &mut self.stored.lift) {
            lift.marking = Some(marking.clone());
            (lift.marking_entry, lift.marked_by) = (entry.number, entry.author.clone());
            self.case.records.put_message(&self.case.keys.lift(&entry.lift), &self.stored);
        }
        Ok(entry)
    }

    /// Puts the entry on the pair of this lift and a print, with the numbers that the print has here.
    pub fn on_print(&self, print: &Print, entry: CaseEntry) -> CaseEntry {
        let known = self.exemplars().into_values().find(|(known, _)| known.id == print.id);
        let next = self.entries.iter().map(|entry| entry.exemplar).max().unwrap_or(0) + 1;
        let (exemplar, source) =
            known.map_or_else(|| (next, self.source_of(print)), |(_, it)| (it.exemplar, it.source));
        CaseEntry { print: Some(print.clone()), exemplar, source, ..entry }
    }

    /// Each exemplar that is not erased, as its latest entry has it.
    fn exemplars(&self) -> BTreeMap<u32, (&Print, &CaseEntry)> {
        self.entries.iter().filter_map(|it| Some((it.exemplar, (it.print.as_ref()?, it)))).collect()
    }

    /// That of another exemplar of the same finger, or a new one. A print of unknown finger may be
    /// any finger of its subject.
    fn source_of(&self, print: &Print) -> u32 {
        let is_same = |other: &Print| {
            !print.subject.is_empty()
                && other.id != print.id
                && other.subject == print.subject
                && (other.finger == print.finger || other.finger.min(print.finger) == 0)
        };
        let next =
            self.entries.iter().map(|entry| entry.exemplar.max(entry.source)).max().unwrap_or(0)
                + 1;
        self.exemplars()
            .into_values()
            .find(|(other, _)| is_same(other))
            .map_or(next, |(_, it)| it.source)
    }

    /// Notes a correction on one exemplar that it changes, and says whether there was one.
    pub fn follow(&mut self, plan: &Correction) -> Result<bool> {
        let corrected = self.exemplars().into_iter().find_map(|(exemplar, (known, _))| {
            let print =
                Print::from(plan.prints.iter().find(|it| id_text(it.id) == known.id)?.clone());
            ((&print.subject, print.finger) != (&known.subject, known.finger))
                .then_some((exemplar, print))
        });
        let Some((exemplar, print)) = corrected else { return Ok(false) };
        let Correction { time, author, reason, .. } = plan.clone();
        let (kind, source, print) = (Kind::Corrected.into(), self.source_of(&print), Some(print));
        self.append(CaseEntry {
            kind,
            time,
            author,
            reason,
            exemplar,
            source,
            print,
            ..CaseEntry::default()
        })
        .map(|_| true)
    }

    /// Takes the person out of the entries on one exemplar, and adds `trace`, which says so. Notes
    /// and reasons go too, since they may name the person, and so does the chart of their print.
    pub fn erase(&mut self, exemplar: u32, trace: CaseEntry) -> Result<()> {
        let (before, mut subject, mut source) = (self.index(), String::new(), 0);
        for entry in self.entries.iter_mut().filter(|entry| entry.exemplar == exemplar) {
            subject = entry.print.take().map_or(subject, |print| print.subject);
            (entry.note, entry.reason, entry.chart) = Default::default();
            (entry.erased, source) = (true, entry.source);
            self.case
                .records
                .put_message(&self.case.keys.entry(&self.case.case.name, entry), entry);
        }
        self.reindex(before);
        let is_still_named = self.subjects().contains(&subject);
        self.list_as_examined(&subject, is_still_named)?;
        self.append(CaseEntry { exemplar, source, erased: true, ..trace }).map(drop)
    }

    /// Removes all that is kept of the lift but its place in its case, and its place in the lists of
    /// examined subjects, whose readers pass over a lift that is gone.
    pub fn remove(&mut self) {
        let (id, index) = (self.lift().id.clone(), self.index());
        let CaseLog { records, keys, case, .. } = &mut self.case;
        index.iter().for_each(|(key, _)| records.delete(key));
        withdraw(records, keys, &id);
        records.delete_under(&keys.findings(Finding::Search, &id));
        records.delete_under(&keys.entries(&case.name, &id));
        records.delete_under(&keys.chunks(&id));
        records.delete(&keys.lift(&id));
    }

    fn subjects(&self) -> BTreeSet<String> {
        self.entries
            .iter()
            .filter_map(|entry| Some(entry.print.as_ref()?.subject.clone()))
            .collect()
    }

    /// One key for each subject, and not one for each lift, so that a delete can expect it and so
    /// notice a first entry on that subject.
    fn list_as_examined(&mut self, subject: &str, is_listed: bool) -> Result<()> {
        let (key, id) = (self.case.keys.examined(subject), self.lift().id.clone());
        let mut lifts: BTreeSet<String> = self.case.records.get(&key)?.unwrap_or_default();
        _ = if is_listed { lifts.insert(id) } else { lifts.remove(&id) };
        match lifts.is_empty() {
            true => self.case.records.delete(&key),
            false => self.case.records.put(&key, &lifts),
        }
        Ok(())
    }

    /// The keys that follow from the entries: the tasks, and the pairs that have a conclusion.
    fn index(&self) -> BTreeSet<(String, Bytes)> {
        if self.entries.is_empty() {
            return BTreeSet::new();
        }
        let (keys, lift, standing) = (self.case.keys, self.lift(), self.standing());
        let tasks = standing.tasks(lift).into_iter().map(|(question, person, task)| {
            let key = format!("{}/{}/{question}", keys.work_in(&person, &lift.case), lift.id);
            (key, task.encode_to_vec().into())
        });
        let concluded =
            standing.pairs.values().filter(|pair| pair.is_answered()).filter_map(|pair| {
                let print = pair.latest?.print.as_ref()?;
                Some((keys.finding(Finding::Concluded, &lift.id, &print.id), Bytes::new()))
            });
        tasks.chain(concluded).collect()
    }

    fn reindex(&mut self, before: BTreeSet<(String, Bytes)>) {
        let after = self.index();
        before.difference(&after).for_each(|(key, _)| self.case.records.delete(key));
        after
            .difference(&before)
            .for_each(|(key, value)| self.case.records.put_bytes(key, value.clone()));
    }
}
