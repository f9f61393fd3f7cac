package main

import (
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func newPruneCommand() *cobra.Command {
	return &cobra.Command{
		Use: "prune IN-USE NEXT", Short: "Delete the data folders beside the one that a member uses, before a restore makes the next", Args: cobra.ExactArgs(2),
		Hidden: true, // It is for Jobs.
		RunE:   func(_ *cobra.Command, args []string) error { return prune(args[0], args[1]) },
	}
}

// prune leaves one data folder: the one in use or, on a volume that has come back without that, the newest.
func prune(inUse, next string) error {
	dir := filepath.Dir(inUse)
	folders, err := dataFolders(dir)
	if err != nil || len(folders) == 0 {
		return err
	}
	spared := filepath.Base(inUse)
	if !slices.ContainsFunc(folders, func(folder fs.FileInfo) bool { return folder.Name() == spared }) {
		spared = slices.MaxFunc(folders, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) }).Name()
	}
	for _, folder := range folders {
		// An earlier try may have left the next one, and etcdutl writes into none that exists.
		if folder.Name() == spared && spared != filepath.Base(next) {
			continue
		}
		if err := os.RemoveAll(filepath.Join(dir, folder.Name())); err != nil {
			return err
		}
		log.Println("Deleted the folder", folder.Name())
	}
	return nil
}

func dataFolders(dir string) (folders []fs.FileInfo, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name() != "original" && !strings.HasPrefix(entry.Name(), "restore-") {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		folders = append(folders, info)
	}
	return folders, nil
}
