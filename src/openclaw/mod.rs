//! What creel knows about OpenClaw: its gateway, its config and how it boots.
