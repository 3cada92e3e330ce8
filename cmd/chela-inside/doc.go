// Chela-inside is the server that runs within a sandbox, with the programs of
// the built-in skills. A macOS build of Chela carries it to start in Linux
// containers. On Linux, Chela's own binary is the server.
package main
