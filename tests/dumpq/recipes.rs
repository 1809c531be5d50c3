//! The commands of the recipes page.
