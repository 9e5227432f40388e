//! The ways of paying less for an instance by promising to pay for years.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What is committed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Plan {
    /// An EC2 Instance Savings Plan: dollars an hour, within one family.
    Ec2,
    /// A Compute Savings Plan: dollars an hour, on any family.
    Compute,
    /// A standard Reserved Instance.
    Reserved,
    /// A convertible Reserved Instance.
    Convertible,
}

/// How much of a commitment is paid at its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs, reason = "these are AWS's own names")]
pub enum Payment {
    #[serde(rename = "All Upfront")]
    All,
    #[serde(rename = "Partial Upfront")]
    Partial,
    #[serde(rename = "No Upfront")]
    No,
}

/// How long a commitment lasts, and how it is paid. It is written as `3yr_all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Term {
    /// 1 or 3.
    pub years: u8,
    /// What is paid at the start.
    pub payment: Payment,
}

/// A plan over a term. It is written as `ec2_3yr_all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Offer {
    /// The kind of commitment.
    pub plan: Plan,
    /// Its length and payment.
    pub term: Term,
}

/// The price of an instance-hour under an [`Offer`], with any upfront payment spread over the term.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rate {
    /// In dollars.
    pub price: f64,
    /// Whether the table lacks it, and this is the matching Reserved Instance's.
    pub stand_in: bool,
}

const PLANS: [(Plan, &str); 4] = [
    (Plan::Ec2, "ec2"),
    (Plan::Compute, "compute"),
    (Plan::Reserved, "reserved"),
    (Plan::Convertible, "convertible"),
];

impl Plan {
    /// The Reserved Instance that AWS prices as it does this Savings Plan.
    pub(super) fn stand_in(self) -> Option<Self> {
        match self {
            Self::Ec2 => Some(Self::Reserved),
            Self::Compute => Some(Self::Convertible),
            Self::Reserved | Self::Convertible => None,
        }
    }
}

impl Payment {
    /// `All Upfront`, `Partial Upfront` or `No Upfront`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::All => "All Upfront",
            Self::Partial => "Partial Upfront",
            Self::No => "No Upfront",
        }
    }

    const fn word(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Partial => "partial",
            Self::No => "no",
        }
    }
}

impl Term {
    /// Every term that AWS sells.
    pub fn all() -> impl Iterator<Item = Self> {
        let payments = [Payment::All, Payment::Partial, Payment::No];
        [1, 3].into_iter().flat_map(move |years| payments.map(|payment| Self { years, payment }))
    }

    /// From AWS's words for it, such as `3yr` and `All Upfront`.
    pub(super) fn from_words(length: &str, payment: &str) -> Option<Self> {
        let years = length.trim_end_matches(['y', 'r', ' ']).parse::<u8>().ok()?;
        let payment = payment.strip_suffix("Upfront")?.trim_end();
        Self::all()
            .find(|term| term.years == years && payment.eq_ignore_ascii_case(term.payment.word()))
    }
}

impl Default for Term {
    fn default() -> Self {
        Self { years: 3, payment: Payment::All }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}yr_{}", self.years, self.payment.word())
    }
}

impl FromStr for Term {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let term = text.split_once('_').and_then(|(length, payment)| {
            let years = length.strip_suffix("yr")?.parse::<u8>().ok()?;
            Self::all().find(|term| (term.years, term.payment.word()) == (years, payment))
        });
        term.ok_or_else(|| "expected 1yr or 3yr, then _all, _partial or _no".to_owned())
    }
}

impl From<Offer> for String {
    fn from(offer: Offer) -> Self {
        let plan = PLANS.iter().find(|(plan, _)| *plan == offer.plan).map_or("", |(_, word)| word);
        format!("{plan}_{}", offer.term)
    }
}

impl TryFrom<String> for Offer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let offer = text.split_once('_').and_then(|(word, term)| {
            let &(plan, _) = PLANS.iter().find(|(_, known)| *known == word)?;
            Some(Self { plan, term: term.parse().ok()? })
        });
        offer.ok_or_else(|| {
            format!(
                "{text:?} is no kind of price; expected on_demand, spot, or one such as \
                 ec2_3yr_all, compute_1yr_no, reserved_3yr_partial or convertible_1yr_all"
            )
        })
    }
}
