// Package e2e tests the built programs against real servers, and reads what they wrote with
// other people's engines. Its tests need the e2e build tag and the lab; e2e/run provides both.
package e2e
