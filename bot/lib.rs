//! Finds the commit that broke a compiler, verifies its revert and drafts the report.
//!
//! `docs/architecture.md` maps these modules.

mod chat;
pub mod cli;
pub mod config;
pub mod corpus;
mod cost;
mod db;
mod delivery;
mod demo;
pub mod error;
mod files;
mod intake;
pub mod probe;
mod process;
pub mod rank;
pub mod reduce;
mod remote;
pub mod repo;
pub mod report;
pub mod search;
pub mod service;
pub mod signature;
mod text;
pub mod trace;
pub mod triage;
pub mod verdict;
mod web;
