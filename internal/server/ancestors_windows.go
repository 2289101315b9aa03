package server

import (
	"fmt"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

func inspect(pid int) (process, bool) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return process{}, false
	}
	defer windows.CloseHandle(handle)
	var started, unused windows.Filetime
	var basic windows.PROCESS_BASIC_INFORMATION
	var image [windows.MAX_LONG_PATH]uint16
	size := uint32(len(image))
	if windows.GetProcessTimes(handle, &started, &unused, &unused, &unused) != nil ||
		windows.NtQueryInformationProcess(handle, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil) != nil ||
		windows.QueryFullProcessImageName(handle, 0, &image[0], &size) != nil {
		return process{}, false
	}
	name := filepath.Base(windows.UTF16ToString(image[:size]))
	return process{int(basic.InheritedFromUniqueProcessId), fmt.Sprint(started), isLauncher(name)}, true
}
