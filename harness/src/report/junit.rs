//! JUnit XML: a suite for each scenario.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::failure;
use crate::error::{Error, Result};
use crate::outcome::Verdict;
use crate::run::RunResult;
use crate::text::printable;

pub fn render(results: &[RunResult]) -> Result<String> {
    let mut report = Report::new("hermes-sim");
    for scenario in results.chunk_by(|a, b| a.file == b.file) {
        let mut suite = TestSuite::new(printable(&scenario[0].scenario));
        suite.add_property(("title".to_owned(), printable(&scenario[0].title)));
        suite.add_test_cases(scenario.iter().map(test_case));
        report.add_test_suite(suite);
    }
    report.to_string().map_err(Error::machine)
}

fn test_case(result: &RunResult) -> TestCase {
    let mut status = match (result.problems.first(), result.verdict) {
        (None, Verdict::Holds) => TestCaseStatus::success(),
        // JUnit has no word for a known fault, and pytest too writes an xfail as a skip.
        (None, _) => TestCaseStatus::skipped(),
        (Some(_), Verdict::Error) => TestCaseStatus::non_success(NonSuccessKind::Error),
        (Some(_), _) => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    if let Some(problem) = result.problems.first() {
        status
            .set_message(printable(&failure::headline(problem, result)))
            .set_description(failure::explain(result));
    } else if matches!(result.verdict, Verdict::Broken | Verdict::Absent) {
        status.set_type("known").set_message(failure::known_reason(result));
    } else if result.fixed {
        status.set_message("fixed");
    } else if let Some(reason) = &result.reason {
        status.set_message(reason.clone());
    }
    let mut case = TestCase::new(
        printable(&format!("{}, Hermes {}", result.variant(), result.hermes_label())),
        status,
    );
    case.set_classname(printable(&result.scenario))
        .set_time(result.duration)
        .set_system_out(&*result.text);
    case
}
