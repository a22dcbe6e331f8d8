//! The gateway's policy and devices, and the choice of where a job runs.

use std::fmt;
use std::sync::{Mutex, MutexGuard};

use wharf::raw::{check_fork, lock};
use wharf::{Result, Status, Wharf};

use crate::cost;
use crate::gpu::Gpu;
use crate::job::{MaskedDot, Reduction};
use crate::policy::{Mode, Policy};
use crate::types::Type;
use crate::work::Work;

/// Where a job runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// On the host's cores.
    Cpu,
    /// On this many devices, at least one.
    Gpus(u32),
}

impl Place {
    pub(crate) const fn of(gpus: &[&Gpu]) -> Self {
        if gpus.is_empty() { Self::Cpu } else { Self::Gpus(gpus.len() as u32) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("the CPU"),
            Self::Gpus(1) => f.write_str("1 GPU"),
            Self::Gpus(count) => write!(f, "{count} GPUs"),
        }
    }
}

/// A job's result, and where the job ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer<T> {
    /// The result.
    pub value: T,
    /// Where it was computed.
    pub place: Place,
}

impl<T> Answer<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        Answer { value: change(self.value), place: self.place }
    }
}

/// A policy, and the devices that it may use. Threads can share a gateway.
///
/// A device is opened, and the kernels are loaded, when the first job runs on it. Devices that the
/// kernels were not built for, such as those of Wharf's host back end, get no jobs.
pub struct Gateway {
    policy: Mutex<Policy>,
    gpus: Vec<Gpu>,
}

impl Gateway {
    /// A gateway to Wharf's devices, if there are any, with the default policy.
    pub fn new(wharf: &Wharf) -> Self {
        Self { policy: Mutex::default(), gpus: wharf.devices().filter_map(Gpu::new).collect() }
    }

    /// The current policy.
    pub fn policy(&self) -> Policy {
        self.lock_policy().map(|policy| *policy).unwrap_or_default()
    }

    /// Replaces the policy, for the calls that follow.
    pub fn set_policy(&self, policy: Policy) {
        if let Some(mut current) = self.lock_policy() {
            *current = policy;
        }
    }

    /// A forked child must not wait for the lock, whose holder may be a thread that it lacks.
    fn lock_policy(&self) -> Option<MutexGuard<'_, Policy>> {
        match check_fork() {
            Ok(()) => Some(lock(&self.policy)),
            Err(_) => self.policy.try_lock().ok(),
        }
    }

    /// Opens the devices that the policy allows, and loads the kernels.
    ///
    /// [`Mode::Auto`] counts that cost against the first job. A program whose jobs each take well
    /// under a second should therefore call this, or all of them will stay on the CPU.
    pub fn warm_up(&self) -> Result<()> {
        self.allowed_gpus()?.into_iter().try_for_each(|gpu| {
            gpu.open()?;
            gpu.device().warm_up().map(drop)
        })
    }

    /// Whether any job on values of this type could go to a GPU.
    pub fn takes_type(&self, value_type: Type) -> bool {
        value_type.is_built_in() && self.allowed_gpus().is_ok_and(|gpus| !gpus.is_empty())
    }

    /// All the devices that the policy allows.
    pub(crate) fn allowed_gpus(&self) -> Result<Vec<&Gpu>> {
        self.choose(f64::INFINITY, usize::MAX, |_| true)
    }

    pub(crate) fn choose_for_reduction(&self, job: &Reduction<'_>) -> Result<Vec<&Gpu>> {
        let most = job.monoid.operation().map_or(0, |_| job.len());
        self.choose(job.len() as f64, most, |gpus| cost::gpus_win_reduction(job, gpus))
    }

    pub(crate) fn choose_for_dot(&self, job: &MaskedDot<'_>, work: Work) -> Result<Vec<&Gpu>> {
        let most =
            job.monoid.operation().and(job.multiply.operation()).map_or(0, |_| job.mask.len());
        self.choose(work.comparisons, most, |gpus| cost::gpus_win_dot(job, work, gpus))
    }

    /// Up to `most` of the devices that the policy gives this much work. Every job passes through
    /// here, so this is where a forked child is refused.
    ///
    /// `Auto` drops devices until the rest `win` against the CPU. Fewer devices can be faster,
    /// because some may not be open yet, or may not hold the data.
    fn choose(&self, work: f64, most: usize, win: impl Fn(&[&Gpu]) -> bool) -> Result<Vec<&Gpu>> {
        check_fork()?;
        let policy = self.policy();
        let count = most.min(policy.devices(work, self.gpus.len() as u32) as usize);
        let mut gpus: Vec<_> = self.gpus[..count].iter().collect();
        while policy.mode() == Mode::Auto && !gpus.is_empty() && !win(&gpus) {
            gpus.pop();
        }
        Ok(gpus)
    }

    /// Runs a job on these devices, or on the CPU if the list is empty or a device runs out of
    /// memory.
    pub(crate) fn run<T>(
        gpus: &[&Gpu],
        on_gpus: impl FnOnce(&[&Gpu]) -> Result<T>,
        on_cpu: impl FnOnce() -> Result<T>,
    ) -> Result<Answer<T>> {
        if !gpus.is_empty() {
            match on_gpus(gpus) {
                Err(error) if error.status() == Status::MemoryError => {}
                result => return Ok(Answer { value: result?, place: Place::of(gpus) }),
            }
        }
        Ok(Answer { value: on_cpu()?, place: Place::Cpu })
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<_> = self.gpus.iter().map(Gpu::device).collect();
        f.debug_struct("Gateway")
            .field("policy", &self.policy())
            .field("devices", &devices)
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use wharf::{Backend, Config};

    use super::*;

    #[test]
    fn a_forked_child_does_not_wait_for_the_policys_lock() -> Result<()> {
        let gateway = Gateway::new(&Wharf::private(&Config::new().with_backend(Backend::Host))?);
        let (_held, mut status) = (gateway.lock_policy(), -1);
        // SAFETY: the child allocates nothing, and exits without returning to the test harness.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(30);
                gateway.set_policy(gateway.policy());
                libc::_exit(0);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
        Ok(())
    }
}
