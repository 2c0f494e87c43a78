// Both ends of `skprof record`, for tests of signals.
//
//   listen          print each signal that arrives, and exit with 7 at SIGRTMIN
//   nohup PROG...   run PROG with some signals ignored and one blocked
//   shell PROG...   run PROG as a terminal's foreground job; type Ctrl-C and Ctrl-Z, then resume it
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// No process outlives a test that fails.
enum { LIFE_SECONDS = 60 };

static int listen_to_signals(void) {
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGALRM);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGCONT);
    sigprocmask(SIG_SETMASK, &set, NULL);
    alarm(LIFE_SECONDS);
    puts("ready");
    for (;;) {
        fflush(stdout);
        int number = sigwaitinfo(&set, NULL);
        if (number == SIGRTMIN) return 7;
        if (number > 0) printf("%d\n", number);
    }
}

static int run_with_odd_signals(char** command) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    return execvp(command[0], command);
}

static int copy_line(FILE* from) {
    char line[64];
    return fgets(line, sizeof line, from) && fputs(line, stdout) >= 0;
}

static int wait_for(pid_t job) {
    int status;
    assert(waitpid(job, &status, WUNTRACED) == job);
    return status;
}

static int run_as_job(char** command) {
    alarm(LIFE_SECONDS);
    assert(setsid() > 0);
    int keyboard = posix_openpt(O_RDWR | O_NOCTTY);
    assert(keyboard >= 0 && grantpt(keyboard) == 0 && unlockpt(keyboard) == 0);
    int terminal = open(ptsname(keyboard), O_RDWR);
    int output[2];
    assert(terminal >= 0 && pipe(output) == 0);
    pid_t job = fork();
    if (job == 0) {
        signal(SIGTTOU, SIG_IGN);
        signal(SIGTSTP, SIG_DFL);
        assert(setpgid(0, 0) == 0 && tcsetpgrp(terminal, getpid()) == 0);
        dup2(output[1], STDOUT_FILENO);
        return execvp(command[0], command);
    }
    close(output[1]);
    FILE* lines = fdopen(output[0], "r");
    copy_line(lines);

    // The launcher sleeps until the first SIGINT is taken, so that a second cannot merge with it.
    kill(job, SIGSTOP);
    wait_for(job);
    assert(write(keyboard, "\003", 1) == 1);
    copy_line(lines);
    kill(job, SIGCONT);

    assert(write(keyboard, "\032", 1) == 1);
    int status = wait_for(job);
    if (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTSTP) puts("stopped");
    kill(-job, SIGCONT);

    kill(job, SIGRTMIN);
    while (copy_line(lines)) {}
    status = wait_for(job);
    return WEXITSTATUS(status);
}

int main(int argc, char** argv) {
    assert(argc > 1);
    if (strcmp(argv[1], "nohup") == 0) return run_with_odd_signals(argv + 2);
    if (strcmp(argv[1], "shell") == 0) return run_as_job(argv + 2);
    return listen_to_signals();
}
