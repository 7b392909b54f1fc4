//! The error type of all kernels, and checks of preconditions and size limits.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    /// Holds the column index, so that the caller can report the column's name.
    #[error("column {column} of X contains {what}")]
    NotFinite { column: usize, what: &'static str },
    #[error("the job was cancelled")]
    Cancelled,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}

/// Returns [`Error::TooLarge`] if `count` > `limit`, in the format of Python's `check_limit`.
pub fn ensure_limit(quantity: &str, count: f64, limit: f64, advice: &str) -> Result<()> {
    if count > limit {
        return Err(Error::TooLarge(format!(
            "too many {quantity}: {count:.2e}, where the limit is {limit:.2e}{advice}"
        )));
    }
    Ok(())
}
