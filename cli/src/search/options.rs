//! The options of a search. `eval` takes them too, and `inspect` those about the probe.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ridgeline_fingerprint::reduction::Rule;
use ridgeline_formats::{finger, resolution};
use ridgeline_proto::v1;

use crate::output::WrongCall;

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// Candidates shown [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub top: Option<u32>,
    /// Pixels an inch; always obeyed [default: from the manifest or the file, or else every scale that the ridges allow]
    #[arg(long, value_name = "N", value_parser = resolution::parse_ppi)]
    pub ppi: Option<f32>,
    #[command(flatten)]
    pub markup: MarkupArgs,
    /// Search only these fingers, such as 2,3 or "right index". Prints of unknown finger always pass.
    /// 13, 14 or 15 is no filter, and says that the probe is a right slap, a left slap or two thumbs
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = finger::parse_position)]
    pub finger: Vec<u8>,
    /// Search only these subjects, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub subjects: Vec<String>,
    /// Search only the subjects that have this attribute or lack it. Of several values for one name, any will do
    #[arg(long = "where", value_name = "NAME=VALUE", value_parser = parse_condition)]
    pub conditions: Vec<String>,
    /// Leave out the candidates' attributes, for a blind comparison
    #[arg(long)]
    pub hide_attributes: bool,
    /// Which index orders the gallery
    #[arg(long, value_enum, default_value_t)]
    pub index: Index,
    /// Keep the index's order, and skip the minutiae matcher
    #[arg(long)]
    pub no_rerank: bool,
    /// What the shortlist keeps: iq-threshold, iq-rank, rank:N or threshold:BITS [default: iq-threshold]
    #[arg(long, value_name = "RULE")]
    pub reduce: Option<Rule>,
    /// Widen the shortlist to this many prints [default: 500]
    #[arg(long, value_name = "N")]
    pub min_shortlist: Option<u64>,
    /// Cut the shortlist to this many prints [default: 20000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_shortlist: Option<u64>,
    /// Answer although a shard is missing. The result says that it is incomplete
    #[arg(long)]
    pub allow_partial: bool,
}

/// What the examiner knows of a probe. Each overrides the file's own markup.
#[derive(clap::Args, Clone, Default)]
pub struct MarkupArgs {
    /// Use only this rectangle, in pixels of the file from its top left [default: found]
    #[arg(long, value_name = "X,Y,W,H", value_parser = parse_rectangle)]
    pub roi: Option<[f32; 4]>,
    /// Where the fingertip points, anticlockwise from up [default: any]
    #[arg(long, value_name = "DEG", allow_negative_numbers = true, value_parser = |text: &str| parse_degrees(text, -360.0, 360.0))]
    pub direction: Option<f32>,
    /// How far off the direction may be; 180 allows any [default: 30 with --direction]
    #[arg(long, value_name = "DEG", value_parser = |text: &str| parse_degrees(text, 0.0, 180.0))]
    pub rotation: Option<f32>,
    /// Whether the probe is flipped left to right. Tonal reversal needs no option [default: no]
    #[arg(long, value_parser = PossibleValuesParser::new(["no", "yes", "maybe"]).try_map(parse_mirror))]
    pub mirror: Option<v1::Mirror>,
    /// Use the file's marked minutiae, and ignore its image
    #[arg(long)]
    pub minutiae_only: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Index {
    #[default]
    Fused,
    Patch,
    Mcc,
    Descriptor,
}

fn parse_condition(text: &str) -> Result<String, &'static str> {
    let is_whole =
        |(name, value): (&str, &str)| !name.trim().is_empty() && !value.trim().is_empty();
    text.split_once('=')
        .is_some_and(is_whole)
        .then(|| text.into())
        .ok_or("give NAME=VALUE, such as sex=F")
}

fn parse_mirror(name: String) -> Result<v1::Mirror, &'static str> {
    v1::Mirror::from_str_name(&format!("MIRROR_{}", name.to_uppercase())).ok_or("no such value")
}

fn parse_rectangle(text: &str) -> Result<[f32; 4], &'static str> {
    let number = |part: &str| part.trim().parse().ok().filter(|pixels| (0.0..1e6).contains(pixels));
    match text.split(',').map(number).collect::<Vec<_>>()[..] {
        [Some(x), Some(y), Some(width), Some(height)] if width > 0.0 && height > 0.0 => {
            Ok([x, y, width, height])
        }
        _ => Err("give left, top, width and height in pixels, such as 120,80,400,500"),
    }
}

fn parse_degrees(text: &str, least: f32, most: f32) -> Result<f32, String> {
    let degrees = text.trim().parse().ok().filter(|degrees| (least..=most).contains(degrees));
    degrees.ok_or_else(|| format!("give degrees from {least} to {most}"))
}

impl Options {
    /// A request that lacks only its file.
    pub fn request(&self, gallery: &str) -> anyhow::Result<v1::SearchRequest> {
        if self.min_shortlist.zip(self.max_shortlist).is_some_and(|(min, max)| min > max) {
            return Err(WrongCall("--min-shortlist is above --max-shortlist".into()).into());
        }
        let subjects: Vec<String> =
            self.subjects.iter().map(|subject| subject.trim().to_owned()).collect();
        if subjects.iter().any(String::is_empty) {
            return Err(WrongCall("--subjects has an empty subject".into()).into());
        }
        let index = match self.index {
            Index::Fused => v1::Index::Fused,
            Index::Patch => v1::Index::Patch,
            Index::Mcc => v1::Index::Mcc,
            Index::Descriptor => v1::Index::Descriptor,
        };
        let (slaps, fingers): (Vec<u8>, Vec<u8>) =
            self.finger.iter().partition(|&&code| finger::is_slap(code));
        if slaps.len() > 1 {
            return Err(WrongCall("--finger names more than one slap".into()).into());
        }
        let options = v1::SearchOptions {
            top: self.top,
            fingers: fingers.into_iter().map(u32::from).collect(),
            subjects,
            r#where: self.conditions.clone(),
            hide_attributes: self.hide_attributes,
            index: index.into(),
            no_rerank: self.no_rerank,
            reduce: self.reduce.as_ref().map(Rule::to_string).unwrap_or_default(),
            min_shortlist: self.min_shortlist,
            max_shortlist: self.max_shortlist,
            allow_partial: self.allow_partial,
            ..v1::SearchOptions::default()
        };
        let markup = Some(v1::Markup {
            slap: slaps.first().map(|&code| code.into()),
            ..self.markup.message()
        });
        Ok(v1::SearchRequest {
            gallery: gallery.to_owned(),
            file: None,
            markup,
            options: Some(options),
        })
    }
}

impl MarkupArgs {
    pub fn message(&self) -> v1::Markup {
        let corners = |[x, y, width, height]: [f32; 4]| {
            [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        };
        let mirror = self.mirror.unwrap_or_default();
        v1::Markup {
            region: self
                .roi
                .into_iter()
                .flat_map(corners)
                .map(|(x, y)| v1::Point { x, y })
                .collect(),
            direction: self.direction,
            rotation: self.rotation,
            mirror: mirror.into(),
            minutiae_only: self.minutiae_only,
            ..v1::Markup::default()
        }
    }
}
