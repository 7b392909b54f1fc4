//! Run-time dispatch on the SIMD instruction set.
//!
//! Kernels are plain loops over fixed-size arrays, compiled once per instruction set. They never
//! fuse or reorder arithmetic, so results are bitwise identical on every instruction set.

use pulp::{Arch, WithSimd};

#[derive(Clone, Copy, Debug)]
pub struct Simd(Arch);

impl Simd {
    /// Returns the widest instruction set that the CPU supports.
    pub fn detect() -> Self {
        Self(Arch::new())
    }

    /// Returns every instruction set that the CPU supports, for tests.
    pub fn get_supported_instruction_sets() -> Vec<Self> {
        let mut levels = vec![Self(Arch::Scalar), Self::detect()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(pulp::x86::V3::try_new().map(|level| Self(Arch::V3(level))));
        levels
    }

    /// Returns the AVX-512 token, for kernels that need intrinsics which the compiler does not emit.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn avx512(self) -> Option<pulp::x86::V4> {
        if let Arch::V4(level) = self.0 { Some(level) } else { None }
    }

    /// Runs `kernel` with this instruction set. It and its callees must be `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        struct Kernel<F>(F);
        impl<R, F: FnOnce() -> R> WithSimd for Kernel<F> {
            type Output = R;
            #[inline(always)]
            fn with_simd<S: pulp::Simd>(self, _: S) -> R {
                (self.0)()
            }
        }
        self.0.dispatch(Kernel(kernel))
    }
}
