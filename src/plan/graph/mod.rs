//! The feature graph, features.json. Nothing here touches a file.
