#include "command.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

enum { STREAMS = 3, MOST_OUTPUT = 1 << 16 };

static const char *read_back(FILE *file, char *text) {
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    size_t length = fread(text, 1, MOST_OUTPUT - 1, file);
    assert_true(feof(file));
    text[length] = '\0';
    return text;
}

finished run_program(const char *input, const char *const *words) {
    static char out[MOST_OUTPUT], err[MOST_OUTPUT];
    FILE *files[STREAMS];
    posix_spawn_file_actions_t actions;
    assert_int_equal(posix_spawn_file_actions_init(&actions), 0);
    for (int stream = 0; stream < STREAMS; stream++) {
        files[stream] = tmpfile();
        if (!files[stream]) {
            perror("tmpfile");
            abort();
        }
        assert_int_equal(posix_spawn_file_actions_adddup2(&actions, fileno(files[stream]), stream),
                         0);
    }
    assert_int_equal(pwrite(fileno(files[STDIN_FILENO]), input, strlen(input), 0), strlen(input));

    pid_t child;
    int status;
    assert_int_equal(posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ),
                     0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    finished result = {WEXITSTATUS(status), read_back(files[STDOUT_FILENO], out),
                       read_back(files[STDERR_FILENO], err)};

    for (int stream = 0; stream < STREAMS; stream++) fclose(files[stream]);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}
