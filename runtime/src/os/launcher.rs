//! Reads a process's local rank and rank count from its MPI launcher. Wharf does not link MPI.
//!
//! An MPI launcher may run inside a batch system's job step, whose variables then describe the
//! launcher and not its ranks. The batch systems' variables are therefore checked last.

use std::fs;

use wharf_core::{Result, error};

use crate::os::variables::Variables;

const RANKS: [&str; 7] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "PMI_LOCAL_RANK",
    "SLURM_LOCALID",
];

const SIZES: [&str; 4] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "PALS_LOCAL_SIZE",
];

const SLURM_SIZES: &str = "SLURM_STEP_TASKS_PER_NODE";

/// This process's rank among those on its node, or 0 without a launcher.
pub(crate) fn local_rank(variables: &Variables<'_>) -> Result<u32> {
    Ok(first(variables, &RANKS, 0)?.unwrap_or(0))
}

/// The number of ranks on this node, at least 1. If a launcher describes only the whole job, this
/// is the count on the job's fullest node.
pub(crate) fn local_size(variables: &Variables<'_>) -> Result<u32> {
    if let Some(size) = first(variables, &SIZES, 1)? {
        return Ok(size);
    }
    if let Some(tasks) = first(variables, &["FLUX_JOB_SIZE"], 1)? {
        return Ok(tasks.div_ceil(first(variables, &["FLUX_JOB_NNODES"], 1)?.unwrap_or(1)));
    }
    if let Some(size) = first(variables, &["PMI_LOCAL_SIZE"], 1)? {
        return Ok(size);
    }
    let Some(list) = variables.get(SLURM_SIZES) else { return Ok(1) };
    // Each entry is a task count, optionally followed by the number of nodes with that count.
    let count = |text: &str| text.parse().ok().filter(|&count| count > 0);
    let tasks = |entry: &str| match entry.split_once("(x") {
        Some((tasks, nodes)) => count(nodes.strip_suffix(')')?).and(count(tasks)),
        None => count(entry),
    };
    list.split(',').try_fold(1, |most, entry| Some(u32::max(most, tasks(entry)?))).ok_or_else(
        || error!(InvalidValue, "{SLURM_SIZES} is {list:?}"; "it must be a list such as 4(x2),3"),
    )
}

/// The number in the first of these variables that is set.
fn first(variables: &Variables<'_>, names: &[&str], least: u64) -> Result<Option<u32>> {
    let number =
        |name: &&str| variables.number(("", None), name, least, u32::MAX.into()).transpose();
    Ok(names.iter().find_map(number).transpose()?.map(|number| number as u32))
}

/// The launcher's process id on this node, if Linux reports it. Launchers start each rank in a new
/// process group, so the launcher is the group leader's parent, even if the leader is a wrapper
/// script.
pub(crate) fn process() -> Option<i32> {
    let field = |process: &str, index| {
        let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        // The state, parent id and group id follow the name, which may contain any character.
        Some(status.rsplit_once(") ")?.1.split(' ').nth(index)?.to_owned())
    };
    field(&field("self", 2)?, 1)?.parse().ok().filter(|&parent| parent > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(query: fn(&Variables<'_>) -> Result<u32>, set: &[(&str, &str)]) -> Result<u32> {
        query(&Variables(&|name| set.iter().find(|v| v.0 == name).map(|v| v.1.to_owned())))
    }

    #[test]
    fn the_first_variable_that_is_set_gives_the_rank() -> Result<()> {
        let set = [
            ("OMPI_COMM_WORLD_LOCAL_RANK", "7"),
            ("MV2_COMM_WORLD_LOCAL_RANK", " 6 "),
            ("MPI_LOCALRANKID", "5"),
            ("PALS_LOCAL_RANKID", "4"),
            ("FLUX_TASK_LOCAL_ID", "3"),
            ("PMI_LOCAL_RANK", "2"),
            ("SLURM_LOCALID", "1"),
        ];
        for unset in 0..=7 {
            assert_eq!(ask(local_rank, &set[unset..])?, 7 - unset as u32);
        }
        assert_eq!(ask(local_rank, &[("MPI_LOCALRANKID", ""), set[6]])?, 1);
        Ok(())
    }

    #[test]
    fn each_kind_of_launcher_gives_the_size() -> Result<()> {
        let slurm = (SLURM_SIZES, "2(x3),5,4");
        assert_eq!(ask(local_size, &[])?, 1);
        assert_eq!(ask(local_size, &[slurm])?, 5);
        assert_eq!(ask(local_size, &[slurm, ("PALS_LOCAL_SIZE", "3")])?, 3);
        assert_eq!(ask(local_size, &[slurm, ("FLUX_JOB_SIZE", "7"), ("FLUX_JOB_NNODES", "2")])?, 4);
        Ok(())
    }

    #[test]
    fn a_malformed_variable_is_refused_by_name() {
        for (name, value) in [
            ("MPI_LOCALRANKID", "1x"),
            ("SLURM_LOCALID", "4294967296"),
            ("PMI_LOCAL_SIZE", "0"),
            (SLURM_SIZES, "4,,2"),
            (SLURM_SIZES, "4(x2)9,3"),
            (SLURM_SIZES, "4(x)"),
        ] {
            let set = [(name, value)];
            let error = ask(local_rank, &set).and(ask(local_size, &set)).unwrap_err();
            assert!(error.to_string().starts_with(&format!("{name} is \"{value}\"")), "{error}");
        }
    }
}
