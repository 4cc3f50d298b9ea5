//! The Docker engine: what it holds, and the calls that change it.
